// Numbers of functions, files, threads and tasks differ from one recording to the next, and a URL
// outlives a recording. So it has short keys, which are made from what each of them is called.

/**
 * 48 bits, of two FNV-1a hashes.
 * @param {string} text
 */
function digest(text) {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ text.charCodeAt(i), 0x5bd1e995);
  }
  return ((high >>> 16) * 2 ** 32 + (low >>> 0)).toString(36);
}

export class LinkKeys {
  /** @type {{ keys: string[], indexes: Map<string, number> } | undefined} */
  #known;

  /** @param {() => string[]} describeAll called when the first key is needed */
  constructor(describeAll) {
    this.describeAll = describeAll;
  }

  get #table() {
    if (!this.#known) {
      const indexes = new Map();
      const keys = this.describeAll().map((text, index) => {
        let key = digest(text);
        if (indexes.has(key)) key += `.${index}`;
        indexes.set(key, index);
        return key;
      });
      this.#known = { keys, indexes };
    }
    return this.#known;
  }

  /** @param {number} index */
  keyOf(index) {
    return this.#table.keys[index];
  }

  /** @param {string} key */
  indexOf(key) {
    return this.#table.indexes.get(key) ?? -1;
  }
}

/**
 * A function keeps its key when an edit moves it, unless only its line tells it from others.
 * @param {import("./profile.js").Profile} profile
 */
function describeFunctions({ functions, files }) {
  const texts = functions.map(({ name, home }) => `${name}\n${files[home.file].path}`);
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const text of texts) counts.set(text, (counts.get(text) ?? 0) + 1);
  return functions.map(({ name, line }, fn) => {
    const isAnonymous = name.endsWith(">") && name !== "<module>";
    return isAnonymous || counts.get(texts[fn]) !== 1 ? `${texts[fn]}\n${line}` : texts[fn];
  });
}

/**
 * @param {import("./profile.js").Profile} profile
 * @returns {Record<string, LinkKeys | undefined>} by the field of the state that uses them
 */
export function makeLinkKeys(profile) {
  const fn = new LinkKeys(() => describeFunctions(profile));
  const threads = new LinkKeys(() =>
    profile.samples.threads.map(({ pid, tid, name }) => `${pid} ${tid} ${name}`),
  );
  const file = new LinkKeys(() => profile.files.map(({ path }) => path));
  const task = new LinkKeys(() => profile.tasks);
  return { fn, zoom: fn, among: fn, threads, lane: threads, file, task };
}
