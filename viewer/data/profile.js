// What the page was given. Nothing here depends on what the user has chosen.

import { Samples } from "./samples.js";
import { Tree } from "./tree.js";
import { printable } from "./words.js";

/** @typedef {{ name: string, home: Home, line: number }} Fn */

export class Profile {
  /**
   * @param {Header} header
   * @param {Record<string, Column>} columns
   */
  constructor(header, columns) {
    this.header = header;
    this.columns = columns;
    this.unit = header.unit;
    this.comparison = header.comparison;
    this.modes = header.modes.map(({ name }) => name);
    this.processes = header.processes ?? [];
    this.tasks = (header.tasks ?? [""]).map(printable);
    this.sources = new Map((header.sources ?? []).map((source) => [source.file, source]));
    this.files = header.files.map(({ path, short }) => ({
      path: printable(path),
      short: printable(short),
    }));
    /** @type {Fn[]} */
    this.functions = header.functions.map(([name, home, line]) => ({
      name: printable(name) || "[unnamed]",
      home: header.homes[home],
      line,
    }));
    const unowned = { ...this.functions[1].home, file: this.functions[0].home.file, meaning: "" };
    this.functions[0] = { name: "all", home: unowned, line: 0 };
    this.samples = new Samples(header, columns);
    this.tree = Tree.read(columns);
    /** @type {Tree | undefined} */
    this.foldedTree = undefined;

    this.hasTimes = Boolean(header.hasTimes) && this.samples.time.length > 0;
    this.hasLines = columns.frameLine.some((line) => line > 0);
    const { step, lastTime } = this.samples;
    const end = Math.max(lastTime + 1, Math.min(header.durationNs ?? 0, header.toNs ?? Infinity));
    /** @type {[number, number]} */
    this.span = [Math.floor((header.fromNs ?? 0) / step) * step, Math.ceil(end / step) * step];
  }

  /** @param {boolean} foldsLibraries */
  treeFor(foldsLibraries) {
    if (!foldsLibraries) return this.tree;
    this.foldedTree ??= this.tree.without(
      Uint8Array.from(this.functions, ({ home }) => Number(home.isLibrary)),
    );
    return this.foldedTree;
  }

  /**
   * @param {number} file
   * @param {number} line 0 if not known
   */
  place(file, line) {
    const { short } = this.files[file];
    return short && line ? `${short}:${line}` : short;
  }

  /** @param {number} fn */
  placeOf(fn) {
    const { home, line } = this.functions[fn];
    return home.meaning || this.place(home.file, line);
  }

  /**
   * @param {string} query part of a name or path in any case, or a /regular expression/
   * @returns {Uint8Array} by function
   * @throws {SyntaxError}
   */
  search(query) {
    const pattern = /^\/.+\/$/.test(query) ? new RegExp(query.slice(1, -1), "i") : null;
    const part = query.toLowerCase();
    /** @param {string} text */
    const fits = (text) => (pattern ? pattern.test(text) : text.toLowerCase().includes(part));
    const fileFits = this.files.map(({ short }) => short !== "" && fits(short));
    return Uint8Array.from(this.functions, ({ name, home }, fn) =>
      Number(fn !== 0 && (fileFits[home.file] || fits(name))),
    );
  }
}
