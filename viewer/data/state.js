// All that the user has chosen. It lives in the URL's fragment, so a link shows the same view.

/** @typedef {ReturnType<typeof defaultState>} State */

/** @param {import("./profile.js").Profile} profile */
function defaultState(profile) {
  return {
    view: "flame",
    mode: profile.firstMode,
    range: /** @type {[number, number] | null} */ (null),
    at: /** @type {number | null} */ (null), // the moment that `held` shows, in place of a range
    threads: /** @type {number[]} */ ([]),
    idle: false, // whether the threads that only idled are shown
    task: 0,
    fold: false,
    search: "",
    fn: 0,
    layout: "down",
    zoom: /** @type {number[]} */ ([]),
    among: /** @type {number[]} */ ([]), // the first and last of the zoomed box's calls to show
    lane: -1, // the thread in time order
    width: "both",
    group: "function",
    sort: "",
    file: -1,
    line: 0,
    whole: false,
    measure: profile.comparison ? "self" : "total",
    timeline: "", // "open" or "closed"; by default, open if there is room
    window: /** @type {[number, number] | null} */ (null),
    theme: "",
  };
}

/**
 * Drops what the mode has no use for. Memory has its own steps of time, and no tasks or order.
 * @param {State} state
 * @param {import("./profile.js").Profile} profile
 * @returns {State}
 */
export function settled(state, profile) {
  const { mode, range, at, layout } = state;
  if (!profile.isOfHeap(mode)) return at === null ? state : { ...state, at: null };
  const step = profile.stepIn(mode);
  const snap = (/** @type {number} */ time) => Math.round(time / step) * step;
  return {
    ...state,
    range: range && [snap(range[0]), Math.max(snap(range[1]), snap(range[0]) + step)],
    at: mode === "held" && !range && at !== null ? Math.max(snap(at), step) : null,
    task: 0,
    layout: layout === "time" ? "down" : layout,
  };
}

/** @param {State[keyof State]} value */
function spell(value) {
  return Array.isArray(value) ? value.join("-") : String(value ?? "");
}

/**
 * @param {State} state
 * @param {import("./profile.js").Profile} profile
 */
export function toFragment(state, profile) {
  const defaults = defaultState(profile);
  const keys = /** @type {(keyof State)[]} */ (Object.keys(state));
  const changed = keys.filter((key) => spell(state[key]) !== spell(defaults[key]));
  const fields = changed.map((key) => {
    const link = profile.linkKeys[key];
    if (!link) return [key, spell(state[key])];
    return [
      key,
      [state[key]]
        .flat()
        .map((index) => link.keyOf(Number(index)))
        .join("-"),
    ];
  });
  return `#${new URLSearchParams(fields)}`;
}

/**
 * What is missing or makes no sense for this profile keeps its default.
 * @param {string} fragment
 * @param {import("./profile.js").Profile} profile
 * @returns {State}
 */
export function fromFragment(fragment, profile) {
  const given = new URLSearchParams(fragment.slice(1));
  const defaults = defaultState(profile);
  /** @type {(key: string, allowed: string[]) => string} */
  const oneOf = (key, allowed) => allowed.find((each) => each === given.get(key)) ?? allowed[0];
  /** @type {(key: string, limit: number) => number[]} */
  const numbers = (key, limit) => {
    const text = given.get(key) ?? "";
    const all = /^\d+(-\d+)*$/.test(text) ? text.split("-").map(Number) : [];
    return all.every((each) => each < limit) ? all : [];
  };
  /** @type {(key: string) => number[]} */
  const named = (key) => {
    const parts = given.get(key)?.split("-") ?? [];
    const all = parts.map((part) => profile.linkKeys[key]?.indexOf(part) ?? -1);
    return all.includes(-1) ? [] : all;
  };
  /** @type {(key: string) => [number, number] | null} */
  const times = (key) => {
    const { step } = profile.samples;
    const [from, to] = numbers(key, 2 ** 63).map((time) => Math.round(time / step) * step);
    return profile.hasTimes && from < to ? [from, to] : null;
  };
  const [file = -1] = named("file");
  const state = {
    view: oneOf("view", profile.views),
    mode: oneOf("mode", [defaults.mode, ...profile.modes]),
    range: times("range"),
    at: numbers("at", 2 ** 63)[0] ?? null,
    threads: [...new Set(named("threads"))],
    idle: given.get("idle") === "true",
    task: named("task")[0] ?? 0,
    fold: given.get("fold") === "true",
    search: given.get("search") ?? "",
    fn: named("fn")[0] ?? 0,
    layout: oneOf("layout", ["down", "inverted", ...(profile.hasTimes ? ["time"] : [])]),
    zoom: named("zoom"),
    among: named("among"),
    lane: named("lane")[0] ?? -1,
    width: oneOf("width", ["both", "before", "after"]),
    group: oneOf("group", ["function", "file", "package", "library"]),
    sort: given.get("sort") ?? "",
    file,
    line: file < 0 && given.has("file") ? 0 : (numbers("line", 2 ** 31)[0] ?? 0),
    whole: given.get("whole") === "true",
    measure: oneOf("measure", [defaults.measure, "total", "self"]),
    timeline: oneOf("timeline", ["", "open", "closed"]),
    window: times("window"),
    theme: oneOf("theme", ["", "light", "dark"]),
  };
  return settled(state, profile);
}
