// Holds the state and what follows from it. Views read from here, and change it through update().

import { busiestThread, filterOf, isInTimeOrder } from "./data/filter.js";
import { FlameTree } from "./data/flame_tree.js";
import { Lanes } from "./data/lanes.js";
import { Memo } from "./data/memo.js";
import { Search } from "./data/search.js";
import { Selection } from "./data/selection.js";
import { fromFragment, settled, toFragment } from "./data/state.js";
import { Address, isShort } from "./widgets/host.js";
import { systemIsDark, Theme } from "./widgets/theme.js";

/** @typedef {import("./data/state.js").State} State */

export class App {
  /** @type {Memo<Selection>} */
  #selection = new Memo();
  /** @type {Memo<Selection>} */
  #current = new Memo();
  /** @type {Memo<Search>} */
  #search = new Memo();
  /** @type {Search | undefined} */
  #lastSearch;
  #address;
  /** @type {Memo<Theme>} */
  #theme = new Memo();

  /**
   * @param {import("./data/profile.js").Profile} profile
   * @param {() => void} draw
   */
  constructor(profile, draw) {
    this.profile = profile;
    this.draw = draw;
    this.lanes = new Lanes(profile);
    this.#address = new Address(() => {
      this.state = fromFragment(this.#address.read(), profile);
      draw();
    });
    this.state = fromFragment(this.#address.read(), profile);
    for (const query of [systemIsDark, isShort]) query.addEventListener("change", draw);
  }

  /**
   * @param {Partial<State>} changes
   * @param {"step" | "adjustment"} kind the Back button undoes a step, or a run of like adjustments
   */
  update(changes, kind = "step") {
    const state = { ...this.state, ...(changes.zoom && { among: [] }), ...changes };
    this.state = settled(state, this.profile);
    const adjusting = kind === "adjustment" ? Object.keys(changes).join() : "";
    this.#address.write(toFragment(this.state, this.profile), adjusting);
    this.draw();
  }

  /** @param {State} state */
  #selectionOf(state) {
    const filter = filterOf(this.profile, state);
    return this.#selection.get(
      [JSON.stringify(filter), state.fold],
      () => new Selection(this.profile, filter, state.fold),
    );
  }

  get selection() {
    return this.#current.get([this.state], () => this.#selectionOf(this.state));
  }

  get search() {
    return this.#search.get([this.state.search], () => {
      this.#lastSearch?.cancel();
      return (this.#lastSearch = new Search(this.profile, this.state.search, this.draw));
    });
  }

  get matches() {
    return this.search.matches;
  }

  get isInTimeOrder() {
    return isInTimeOrder(this.profile, this.state);
  }

  get theme() {
    const name = this.state.theme || (systemIsDark.matches ? "dark" : "light");
    return this.#theme.get([name], () => new Theme(name));
  }

  get mode() {
    const { header, modes } = this.profile;
    return header.modes[modes.indexOf(this.state.mode)];
  }

  get isFiltered() {
    return this.state.mode !== this.profile.modes[0] || this.isNarrowed;
  }

  get isNarrowed() {
    const { range, at, threads, task } = this.state;
    return range !== null || at !== null || threads.length > 0 || task !== 0;
  }

  /** In the recorded mode, which is what the findings are of. */
  get showsWholeRecording() {
    return !this.isFiltered && !(this.isInTimeOrder && this.profile.samples.threads.length > 1);
  }

  clearFilters() {
    this.update({ ...this.#unfiltered, mode: this.profile.firstMode, lane: -1 });
  }

  /** @returns {Partial<State>} */
  get #unfiltered() {
    return { range: null, at: null, window: null, threads: [], task: 0 };
  }

  /** @param {string} layout */
  chooseLayout(layout) {
    const lane = layout === "time" ? busiestThread(this.profile, this.selection.filter) : -1;
    this.update({ view: "flame", layout, lane, zoom: [] });
  }

  /**
   * @param {number[]} threads
   * @param {boolean} keepsOthers
   */
  toggleThreads(threads, keepsOthers) {
    const chosen = this.state.threads;
    const others = chosen.filter((each) => !threads.includes(each));
    const wereChosen = chosen.length - others.length === threads.length;
    const kept = keepsOthers ? others : [];
    const leaves = wereChosen && (keepsOthers || others.length === 0);
    this.update({ threads: leaves ? kept : [...kept, ...threads].sort((a, b) => a - b) });
  }

  /** @param {number} fn */
  hasSource(fn) {
    const { files, functions, hasLines, comparison } = this.profile;
    const { home, line } = functions[fn];
    const isPython = ["own", "package", "stdlib"].includes(home.category);
    return !comparison && hasLines && files[home.file].path !== "" && (isPython || line > 0);
  }

  /**
   * Goes to a function's source, or else to its row in the table.
   * @param {number} fn
   * @param {{ line?: number, file?: number }} [place] by default, its hottest line
   * @param {Partial<State>} [filters] to change in the same step
   */
  show(fn, { line, file = this.profile.functions[fn].home.file } = {}, filters = {}) {
    const search = this.matches?.[fn] === 0 ? "" : this.state.search;
    if (!this.hasSource(fn)) {
      this.update({ ...filters, search, view: "functions", group: "function", fn });
      return;
    }
    const changes = { ...filters, search, view: "source", fn, file };
    const lines = line ? [] : [...this.#selectionOf({ ...this.state, ...changes }).lines(file, fn)];
    lines.sort(([, a], [, b]) => (b.total ?? b.self) - (a.total ?? a.self));
    this.update({ ...changes, line: line ?? lines[0]?.[0] ?? this.profile.functions[fn].line });
  }

  /**
   * The same for a finding, which is of the whole recording: no choice may hide what it names.
   * @param {FindingRow} row
   * @param {Finding} finding
   */
  showFound({ fn, name, place }, { kind }) {
    const line = Number((/:(\d+)\)?$/.exec(place) ?? /:(\d+)$/.exec(name))?.[1]) || undefined;
    const isOfTasks = kind.startsWith("task");
    const { modes, taskMode = modes[0], functions } = this.profile;
    const fold = this.state.fold && !functions[fn].home.isLibrary;
    const [likely, other] = isOfTasks ? [taskMode, modes[0]] : [modes[0], taskMode];
    const ofMemory = [kind === "memory" ? "peak" : "held", "held", "allocated", "growth"]
      .filter((mode) => this.profile.isOfHeap(mode))
      .map((mode) => ({ mode }));
    const ofTime = [{ mode: likely }, { mode: likely, idle: true }, { mode: other }];
    const tries = [...(kind.startsWith("memory") ? ofMemory : []), ...ofTime].map((each) => ({
      ...this.#unfiltered,
      fold,
      ...each,
    }));
    const fitting = tries.find((each) =>
      this.#selectionOf({ ...this.state, ...each }).functions.some((cost) => cost.fn === fn),
    );
    this.show(fn, { line }, fitting ?? tries[0]);
  }

  /**
   * Zooms the flame graph to a function's widest box.
   * @param {number} fn
   */
  zoomTo(fn) {
    const { tree, weights } = this.selection;
    const flame = new FlameTree(this.selection, false, "both");
    const pathOf = (/** @type {number} */ node) => tree.pathTo(node).map((each) => tree.fn[each]);
    const nodes = tree.nodesOf(fn).filter((node) => weights.total[node] > 0);
    const boxes = nodes.map((node) => flame.find(pathOf(node))).sort((a, b) => b.total - a.total);
    this.update({ view: "flame", layout: "down", zoom: boxes[0]?.path ?? [], fn });
  }

  /** @param {number} weight */
  number(weight) {
    return this.selection.spelling.number(weight);
  }

  /** @param {number} weight */
  amount(weight) {
    return this.selection.spelling.amount(weight);
  }

  /** @param {number} weight */
  share(weight) {
    return this.selection.spelling.share(weight);
  }
}
