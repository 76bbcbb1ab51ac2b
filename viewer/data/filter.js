// Which samples the user's choices keep.

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./state.js").State} State
 * @typedef {import("./samples.js").SampleFilter} SampleFilter
 */

/**
 * Where tasks have their own samples, those of threads name no task.
 * @param {Profile} profile
 * @param {State} state
 */
function needsTaskTime(profile, { mode, task }) {
  const { taskMode, modes } = profile;
  if (profile.isOfHeap(mode)) return false;
  return taskMode !== undefined && (task !== 0 || mode === taskMode || modes[0] === taskMode);
}

/**
 * Time order has room for one thread, and then all figures are of that one.
 * @param {Profile} profile
 * @param {State} state
 */
export function isInTimeOrder(profile, state) {
  return state.view === "flame" && state.layout === "time" && !needsTaskTime(profile, state);
}

/**
 * Idling adds only to wall time. What little such a thread did counts in the other modes.
 * @param {Profile} profile
 * @param {State} state
 */
export function setsIdleAside(profile, state) {
  const hasIdle = profile.samples.idleThreads.length > 0;
  return hasIdle && !state.idle && state.mode === "wall" && !needsTaskTime(profile, state);
}

/**
 * All but the idle ones that nobody asked for.
 * @param {Profile} profile
 * @param {State} state
 */
export function threadsInSight({ samples }, { idle, threads }) {
  const chosen = new Set(threads);
  const shown = samples.threads.filter(({ isIdle, index }) => idle || !isIdle || chosen.has(index));
  return shown.map(({ index }) => index);
}

/**
 * Of the threads that a filter keeps, the one that ran most.
 * @param {Profile} profile
 * @param {SampleFilter} filter
 */
export function busiestThread({ samples }, filter) {
  const scores = new Float64Array(samples.threads.length);
  const worth = samples.states.map(({ activity }) => (activity === "waiting" ? 1e-9 : 1));
  samples.forEach(filter, (sample, weight, _, thread) => {
    scores[thread] += weight * worth[samples.state[sample]];
  });
  const first = filter.threads[0] ?? 0;
  return scores.reduce((best, score, thread) => (score > scores[best] ? thread : best), first);
}

/**
 * @param {Profile} profile
 * @param {State} state
 * @returns {SampleFilter}
 */
export function filterOf(profile, state) {
  const { mode, range, at, task, lane, threads: chosen } = state;
  const hides = chosen.length === 0 && setsIdleAside(profile, state);
  const threads = hides ? threadsInSight(profile, state) : chosen;
  const filter = { mode, range, at, threads, task, ofTasks: needsTaskTime(profile, state) };
  if (!isInTimeOrder(profile, state) || threads.length === 1) return filter;
  const isKept = lane >= 0 && (threads.length === 0 || threads.includes(lane));
  // A click on a box sets the range, which must not lead to another thread.
  return {
    ...filter,
    threads: [isKept ? lane : busiestThread(profile, { ...filter, range: null })],
  };
}
