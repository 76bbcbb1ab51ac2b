// All that the user has chosen. It lives in the URL's fragment, so a link shows the same view.

/** @typedef {ReturnType<typeof defaultState>} State */

/** @param {import("./profile.js").Profile} profile */
function defaultState(profile) {
  return {
    view: "flame",
    mode: profile.modes[0],
    range: /** @type {[number, number] | null} */ (null),
    threads: /** @type {number[]} */ ([]),
    task: 0,
    fold: false,
    search: "",
    fn: 0,
    layout: "down",
    zoom: /** @type {number[]} */ ([]),
    width: "both",
    group: "function",
    sort: "",
    file: -1,
    line: 0,
    whole: false,
    measure: profile.comparison ? "self" : "total",
    timeline: true,
    window: /** @type {[number, number] | null} */ (null),
    theme: "",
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
  return `#${new URLSearchParams(changed.map((key) => [key, spell(state[key])]))}`;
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
  /** @type {(key: string) => [number, number] | null} */
  const times = (key) => {
    const { step } = profile.samples;
    const [from, to] = numbers(key, 2 ** 63).map((time) => Math.round(time / step) * step);
    return profile.hasTimes && from < to ? [from, to] : null;
  };
  return {
    view: given.get("view") ?? defaults.view,
    mode: oneOf("mode", profile.modes),
    range: times("range"),
    threads: [...new Set(numbers("threads", profile.samples.threads.length))],
    task: numbers("task", profile.tasks.length)[0] ?? 0,
    fold: given.get("fold") === "true",
    search: given.get("search") ?? "",
    fn: numbers("fn", profile.functions.length)[0] ?? 0,
    layout: oneOf("layout", ["down", "inverted", ...(profile.hasTimes ? ["time"] : [])]),
    zoom: numbers("zoom", profile.functions.length),
    width: oneOf("width", ["both", "before", "after"]),
    group: oneOf("group", ["function", "file", "package", "library"]),
    sort: given.get("sort") ?? "",
    file: numbers("file", profile.files.length)[0] ?? -1,
    line: numbers("line", 2 ** 31)[0] ?? 0,
    whole: given.get("whole") === "true",
    measure: oneOf("measure", [defaults.measure, "total", "self"]),
    timeline: given.get("timeline") !== "false",
    window: times("window"),
    theme: oneOf("theme", ["", "light", "dark"]),
  };
}
