// Finds functions by name, path or place. A regular expression can take for ever on one long name,
// and only a worker can be stopped, so it runs in one.

const PATIENCE_MS = 2000;
const NO_WORKER = "Patterns can't run here"; // a page around this one may forbid workers

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {(index: number) => unknown} Test
 */

/** The worker's whole script, so it can use nothing else of this file. */
function testTexts() {
  onmessage = (/** @type {MessageEvent<{ pattern: RegExp, lists: string[][] }>} */ { data }) => {
    const fits = (/** @type {string} */ text) => Number(text !== "" && data.pattern.test(text));
    postMessage(null); // the clock starts now
    postMessage(data.lists.map((texts) => Uint8Array.from(texts, fits)));
  };
}

/**
 * Most real paths share their first folders, which a plain word is not meant to find. So they count
 * only for a query with a slash, or one that finds nothing else.
 * @param {Profile} profile
 * @param {string} query
 * @param {{ name: Test, short: Test, path: Test }} fits by function, and by file
 * @returns {Uint8Array} by function
 */
function collect({ functions, files }, query, fits) {
  /** @param {boolean} byPath */
  const find = (byPath) => {
    const fileFits = files.map((_, file) => fits.short(file) || (byPath && fits.path(file)));
    return Uint8Array.from(functions, ({ home }, fn) =>
      fn !== 0 && (fileFits[home.file] || fits.name(fn)) ? 1 : 0,
    );
  };
  const found = query.includes("/") ? null : find(false);
  return found?.includes(1) ? found : find(true);
}

/**
 * The functions that are defined at a place, or else those that ran it.
 * @param {Profile} profile
 * @param {string} end of a path, in lower case
 * @param {number} line
 */
function findPlace({ functions, files, columns }, end, line) {
  const fileFits = files.map(({ path, short }) =>
    [path, short].some((text) => text.toLowerCase().endsWith(end)),
  );
  const found = Uint8Array.from(functions, (fn) =>
    Number(fn.line === line && fileFits[fn.home.file]),
  );
  if (found.includes(1)) return found;
  const { frameLine, frameFile, frameFunction } = columns;
  frameLine.forEach((each, frame) => {
    if (each === line && fileFits[frameFile[frame]]) found[frameFunction[frame]] = 1;
  });
  return found;
}

/**
 * @param {Profile} profile
 * @param {string} query
 */
function findText(profile, query) {
  const { functions, files } = profile;
  // Text reports shorten a library's path to "…/json/encoder.py".
  const text = query.toLowerCase().replace(/^…\//, "");
  const [, file = text, line] = /^(.+):(\d*)$/.exec(text) ?? [];
  const atPlace = Number(line) > 0 ? findPlace(profile, file, Number(line)) : null;
  if (atPlace?.includes(1)) return atPlace;
  const part = line ? text : file;
  return collect(profile, text, {
    name: (fn) => functions[fn].name.toLowerCase().includes(text),
    short: (each) => files[each].short.toLowerCase().includes(part),
    path: (each) => files[each].path.toLowerCase().includes(part),
  });
}

export class Search {
  /** @type {Uint8Array | null} by function; null without a query or an answer */
  matches = null;
  /** Why a query has no answer. */
  excuse = "";
  #stop = () => {};

  /**
   * @param {Profile} profile
   * @param {string} query part of a name or path in any case, FILE:LINE, or a /regular expression/
   * @param {() => void} announce called when an answer comes later
   */
  constructor(profile, query, announce) {
    if (!/^\/.+\/$/.test(query)) {
      if (query) this.matches = findText(profile, query);
      return;
    }
    let pattern;
    try {
      pattern = new RegExp(query.slice(1, -1), "i");
    } catch {
      const found = findText(profile, query); // as for the folder /usr/include/c++/
      if (found.includes(1)) this.matches = found;
      else this.excuse = "Unfinished pattern";
      return;
    }
    this.excuse = "Searching…";
    try {
      this.#start(profile, pattern, announce);
    } catch {
      this.excuse = NO_WORKER;
    }
  }

  /**
   * @param {Profile} profile
   * @param {RegExp} pattern
   * @param {() => void} announce
   */
  #start(profile, pattern, announce) {
    const { functions, files } = profile;
    const url = URL.createObjectURL(new Blob([`(${testTexts})()`], { type: "text/javascript" }));
    const worker = new Worker(url);
    let timer = 0;
    this.#stop = () => {
      worker.onmessage = worker.onerror = null;
      worker.terminate();
      clearTimeout(timer);
      URL.revokeObjectURL(url);
    };
    /** @param {string} excuse */
    const finish = (excuse) => {
      this.#stop();
      this.excuse = excuse;
      announce();
    };
    worker.onerror = () => finish(NO_WORKER);
    worker.onmessage = (/** @type {MessageEvent<Uint8Array[] | null>} */ { data }) => {
      if (!data) {
        timer = setTimeout(() => finish("Pattern too slow"), PATIENCE_MS);
        return;
      }
      const [names, places, shorts, paths] = data;
      this.matches = collect(profile, pattern.source, {
        name: (fn) => names[fn] || places[fn],
        short: (file) => shorts[file],
        path: (file) => paths[file],
      });
      finish("");
    };
    const lists = [
      functions.map(({ name }) => name),
      pattern.source.includes(":") ? functions.map((_, fn) => profile.placeOf(fn)) : [],
      files.map(({ short }) => short),
      files.map(({ path }) => path),
    ];
    worker.postMessage({ pattern, lists });
  }

  cancel() {
    this.#stop();
  }
}
