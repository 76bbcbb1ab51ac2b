// The samples in columns, thread by thread and in order of time. A sample may be a run of equal
// observations, spread evenly over its duration. A weighed one has at most one observation, at
// its start, and its weight is so many periods that are spread in the same way.
//
// The accounts of the heap follow them, with a stack and a state but no time.

import { Heap } from "./heap.js";
import { printable } from "./words.js";

/**
 * @typedef {object} SampleFilter
 * @property {string} mode
 * @property {[from: number, to: number] | null} range in nanoseconds; `to` is outside
 * @property {number | null} at the moment of `held`, in place of a range
 * @property {number[]} threads none for all
 * @property {number} task 0 for all
 * @property {boolean} ofTasks keeps the samples of task time, in place of those of threads
 *
 * @typedef {object} ThreadFacts
 * @property {number} index
 * @property {number} first of its samples
 * @property {number} end
 * @property {number} pid 0 if not known
 * @property {string} label
 * @property {string} distinctLabel among the threads of its process
 *
 * @typedef {ThreadEntry & ThreadFacts} Thread
 */

/**
 * @param {Header} header
 * @returns {Thread[]}
 */
function readThreads({ threads = [], processes = [] }) {
  /** @type {Map<string, number>} */
  const namesakes = new Map();
  const keyOf = (/** @type {ThreadEntry} */ { process, name }) => `${process} ${name}`;
  for (const each of threads) namesakes.set(keyOf(each), (namesakes.get(keyOf(each)) ?? 0) + 1);
  // If a filter has left only idle threads, they are what was asked for.
  const hasOthers = threads.some(({ isIdle }) => !isIdle);
  let end = 0;
  return threads.map((entry, index) => {
    const label = printable(entry.name) || (entry.tid ? `Thread ${entry.tid}` : "All samples");
    const needsId = entry.name && entry.tid && namesakes.get(keyOf(entry)) !== 1;
    return {
      ...entry,
      index,
      first: end,
      end: (end += entry.size),
      pid: processes[entry.process ?? -1]?.pid ?? 0,
      isIdle: entry.isIdle && hasOthers,
      label,
      distinctLabel: needsId ? `${label} ${entry.tid}` : label,
    };
  });
}

export class Samples {
  /**
   * @param {Header} header
   * @param {Record<string, Column>} columns
   */
  constructor(header, columns) {
    const none = new Uint32Array();
    this.stack = columns.sampleStack ?? none;
    this.count = columns.sampleCount ?? none;
    this.weight = columns.sampleWeight ?? this.count;
    this.state = columns.sampleState ?? none;
    this.task = columns.sampleTask ?? none;
    this.duration = columns.sampleDurationNs ?? none;
    this.states = header.states ?? [];
    this.step = header.stepNs ?? 1;
    this.time = new Float64Array(this.stack.length);
    this.heap = header.heap && new Heap(header.heap, header, columns);
    if (this.heap) this.#appendAccounts(columns.accountStack);

    this.threads = readThreads(header);
    this.idleThreads = this.threads.filter(({ isIdle }) => isIdle);

    const { sampleSteps, sampleRestNs } = columns;
    this.lastTime = this.heap?.lastTime ?? 0;
    for (const thread of this.threads) {
      for (let i = thread.first, steps = 0; i < thread.end; i++) {
        steps += sampleSteps[i];
        this.time[i] = steps * this.step + sampleRestNs[i];
        this.lastTime = Math.max(this.lastTime, this.time[i] + this.duration[i]);
      }
    }
  }

  /** @param {Column} stacks */
  #appendAccounts(stacks) {
    const { length } = this.stack;
    const stack = new Uint32Array(length + stacks.length);
    const state = new Uint32Array(stack.length).fill(this.states.length);
    stack.set(this.stack);
    stack.set(stacks, length);
    state.set(this.state);
    /** @type {SampleState} */
    const timeless = {
      activity: "sampled",
      isWaiting: false,
      isOfTask: false,
      wait: "",
      modes: [],
    };
    Object.assign(this, { stack, state, states: [...this.states, timeless] });
  }

  /**
   * @param {{ mode: string, ofTasks: boolean }} filter
   * @returns {boolean[]} by state
   */
  statesIn({ mode, ofTasks }) {
    return this.states.map(({ isOfTask, modes }) => isOfTask === ofTasks && modes.includes(mode));
  }

  /**
   * How many observations of a run, or periods of a weighed sample, share its weight.
   * @param {number} sample
   */
  moments(sample) {
    const count = this.count[sample];
    if (count > 1) return count;
    return this.duration[sample] > 0 ? Math.floor(this.weight[sample]) : 1;
  }

  /**
   * @param {number} sample
   * @param {number} time
   */
  momentsBefore(sample, time) {
    const elapsed = time - this.time[sample];
    if (elapsed <= 0) return 0;
    const count = this.moments(sample);
    const duration = this.duration[sample];
    return elapsed > duration ? count : Math.ceil(elapsed / (duration / (count - 1)));
  }

  /**
   * Visits the part of each sample that the filter keeps.
   * @param {SampleFilter} filter
   * @param {(sample: number, weight: number, count: number, thread: number) => void} visit
   */
  forEach(filter, visit) {
    const { range, threads, task } = filter;
    if (this.heap?.modes.includes(filter.mode)) {
      const { accountThread } = this.heap.columns;
      const wanted = new Set(threads);
      this.heap.weigh(filter).forEach((bytes, account) => {
        const thread = accountThread[account];
        const isWanted = !filter.ofTasks && (wanted.size === 0 || wanted.has(thread));
        if (bytes > 0 && isWanted) visit(this.time.length + account, bytes, 0, thread);
      });
      return;
    }
    const isKept = this.statesIn(filter);
    const chosen = threads.length ? threads.map((index) => this.threads[index]) : this.threads;
    for (const { index, first, end } of chosen) {
      for (let i = first; i < end; i++) {
        if (!isKept[this.state[i]] || (task && this.task[i] !== task)) continue;
        const all = this.moments(i);
        const skipped = range ? this.momentsBefore(i, range[0]) : 0;
        const kept = range ? this.momentsBefore(i, range[1]) - skipped : all;
        if (kept === 0) continue;
        const count = this.count[i] > 1 ? kept : skipped ? 0 : this.count[i];
        visit(i, kept === all ? this.weight[i] : (this.weight[i] * kept) / all, count, index);
      }
    }
  }
}
