// What the page was given. Nothing here depends on what the user has chosen.

import { makeLinkKeys } from "./link_keys.js";
import { Samples } from "./samples.js";
import { Tree } from "./tree.js";
import { printable, spellCount } from "./words.js";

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
    this.taskMode = header.modes.find(({ isOfTasks }) => isOfTasks)?.name;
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
    this.heap = this.samples.heap;
    this.firstMode = header.heap?.opensIn ?? this.modes[0];
    this.tree = Tree.read(columns);
    /** @type {Tree | undefined} */
    this.foldedTree = undefined;

    this.hasTimes = Boolean(header.hasTimes) && this.samples.stack.length > 0;
    this.hasLines = columns.frameLine.some((line) => line > 0);
    const { step, lastTime } = this.samples;
    const end = Math.max(lastTime + 1, Math.min(header.durationNs ?? 0, header.toNs ?? Infinity));
    /** @type {[number, number]} */
    this.span = [Math.floor((header.fromNs ?? 0) / step) * step, Math.ceil(end / step) * step];
    this.views = this.#listViews();
    this.linkKeys = makeLinkKeys(this);
  }

  /** Those that this profile has something for. */
  #listViews() {
    if (this.comparison) return ["flame", "functions"];
    const views = ["flame", "functions"];
    if (this.hasLines) views.push("source");
    if (this.samples.threads.some(({ tid, name }) => tid || name)) views.push("threads");
    if (this.tasks.length > 1) views.push("tasks");
    return [...views, "summary"];
  }

  /** @param {string} mode */
  isOfHeap(mode) {
    return this.heap?.modes.includes(mode) ?? false;
  }

  /**
   * Of which a range is a whole number, which makes its totals exact.
   * @param {string} mode
   */
  stepIn(mode) {
    return this.heap && this.isOfHeap(mode) ? this.heap.step : this.samples.step;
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
   * With its process, where there are several.
   * @param {number} thread
   */
  nameThread(thread) {
    const { distinctLabel, pid } = this.samples.threads[thread];
    return this.processes.length > 1 && pid ? `${distinctLabel} (pid ${pid})` : distinctLabel;
  }

  /**
   * What to call some threads. All of a process, with or without its idle ones, are that process.
   * @param {number[]} chosen
   */
  nameThreads(chosen) {
    const { threads } = this.samples;
    const isChosen = new Set(chosen);
    const lacking = threads.filter(({ index, isIdle }) => !isIdle && !isChosen.has(index));
    const parts = new Set(lacking.map(({ pid }) => pid));
    const pids = new Set(chosen.map((thread) => threads[thread].pid));
    const areWhole = [...pids].every((pid) => pid !== 0 && !parts.has(pid));
    if (areWhole && (this.processes.length > 1 || chosen.length > 1)) {
      if (pids.size > 2) return spellCount(pids.size, "process", "processes");
      return [...pids].map((pid) => `Process ${pid}`).join(", ");
    }
    if (chosen.length > 2) return spellCount(chosen.length, "thread");
    return chosen.map((thread) => this.nameThread(thread)).join(", ");
  }
}
