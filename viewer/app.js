// Holds the state and what follows from it. Views read from here, and change it through update().

import { Lanes } from "./data/lanes.js";
import { Memo } from "./data/memo.js";
import { Selection } from "./data/selection.js";
import { fromFragment, toFragment } from "./data/state.js";
import { spellAmount, spellNumber, spellShare } from "./data/words.js";
import { systemIsDark, Theme } from "./widgets/theme.js";

/** @typedef {import("./data/state.js").State} State */

export class App {
  /** @type {Memo<Selection>} */
  #selection = new Memo();
  /** @type {Memo<Uint8Array | null>} */
  #matches = new Memo();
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
    this.state = fromFragment(location.hash, profile);
    addEventListener("hashchange", () => {
      this.state = fromFragment(location.hash, profile);
      draw();
    });
    systemIsDark.addEventListener("change", draw);
  }

  /**
   * @param {Partial<State>} changes
   * @param {"step" | "adjustment"} kind the Back button undoes a step
   */
  update(changes, kind = "step") {
    this.state = { ...this.state, ...changes };
    const fragment = toFragment(this.state, this.profile);
    try {
      if (fragment !== (location.hash || "#")) {
        history[kind === "step" ? "pushState" : "replaceState"](null, "", fragment);
      }
    } catch {
      // Sandboxed frames have no history, and Safari rations it. The view must change anyway.
    }
    this.draw();
  }

  get selection() {
    const { mode, range, threads, task, fold } = this.state;
    return this.#selection.get(
      [mode, String(range), String(threads), task, fold],
      () => new Selection(this.profile, { mode, range, threads, task }, fold),
    );
  }

  /** By function. Null without a search, or while a pattern is unfinished. */
  get matches() {
    const { search } = this.state;
    return this.#matches.get([search], () => {
      try {
        return search ? this.profile.search(search) : null;
      } catch {
        return null;
      }
    });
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
    const { mode, range, threads, task } = this.state;
    return mode !== this.profile.modes[0] || range !== null || threads.length > 0 || task !== 0;
  }

  clearFilters() {
    this.update({ mode: this.profile.modes[0], range: null, window: null, threads: [], task: 0 });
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
   * @param {number} fn
   * @param {number} [line] by default, its hottest
   */
  showSource(fn, line, file = this.profile.functions[fn].home.file) {
    const lines = line ? [] : [...this.selection.lines(file, fn)];
    lines.sort(([, a], [, b]) => (b.total ?? b.self) - (a.total ?? a.self));
    const shown = line ?? lines[0]?.[0] ?? this.profile.functions[fn].line;
    this.update({ view: "source", fn, file, line: shown });
  }

  /** @param {number} weight */
  number(weight) {
    return spellNumber(this.profile.unit, weight);
  }

  /** @param {number} weight */
  amount(weight) {
    return spellAmount(this.profile.unit, weight);
  }

  /** @param {number} weight */
  share(weight) {
    return spellShare(weight, this.selection.total);
  }
}
