// The tabs, and the controls that apply to every view.

import { Memo } from "../data/memo.js";
import { spellCount } from "../data/words.js";
import { button, Choice, el, icon } from "../widgets/dom.js";

/** @type {Record<string, string | undefined>} */
const MEANINGS = {
  peak: "The memory that was alive when there was the most",
  held: "The memory that was still alive at the end",
  allocated: "All memory that was allocated, however briefly",
  growth: "The memory that made the process larger",
};

export class Toolbar {
  /** @type {Memo<string>} */
  #found = new Memo();

  /**
   * @param {import("../app.js").App} app
   * @param {import("../shell.js").Tab[]} tabs
   */
  constructor(app, tabs) {
    const { header, modes, comparison, functions } = app.profile;
    this.app = app;
    this.tabs = tabs.map(({ name, title, badge }, i) => {
      const attributes = { role: "tab", value: name, title: `${title} (${i + 1})` };
      const count = badge ? el("span", "badge", String(badge)) : null;
      return button(attributes, () => app.update({ view: name }), title, count);
    });
    this.modes = ["Mode", "Mode of memory"].map((title, isOfHeap) => {
      const own = header.modes.filter(
        ({ name }) => Number(app.profile.isOfHeap(name)) === isOfHeap,
      );
      const choose = (/** @type {string} */ mode) => app.update({ mode, at: null });
      const choice = new Choice(
        title,
        own.map(({ name, label }) => [name, label]),
        choose,
      );
      for (const each of choice.buttons) each.title = MEANINGS[each.value] ?? "";
      return choice;
    });
    const fold = { class: "toggle", title: "Give the cost of libraries to your code (f)" };
    this.fold = button(
      fold,
      () => app.update({ fold: !app.state.fold, zoom: [] }),
      "Fold libraries",
    );
    this.fold.hidden = Boolean(comparison) || !functions.some(({ home }) => home.isLibrary);

    const search = {
      type: "text",
      placeholder: "Search",
      "aria-label": "Search",
      spellcheck: false,
    };
    this.search = el("input", search);
    this.search.addEventListener("input", () =>
      app.update({ search: this.search.value }, "adjustment"),
    );
    this.found = el("output", "muted");
    const glass = icon("M7 2.5a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M10.4 10.4L14 14");
    this.element = el(
      "nav",
      "toolbar",
      el("div", { role: "tablist" }, ...this.tabs),
      ...this.modes.map(
        ({ buttons, element }) => modes.length > 1 && buttons.length > 0 && element,
      ),
      this.fold,
      el("label", "search", glass, this.search, this.found),
    );
  }

  #describeSearch() {
    const { search, matches, selection } = this.app;
    if (!matches) return search.excuse;
    const share = selection.stackSpelling.share(selection.matched(matches));
    if (selection.baseline) {
      const before = selection.matched(matches, selection.baseline);
      return `${selection.stackSpelling.with({ total: selection.baseline.total[0] }).share(before)} → ${share}`;
    }
    const count = selection.functions.filter(({ fn }) => matches[fn]).length;
    return count ? `${share} in ${spellCount(count, "function")}` : "No match";
  }

  /** @param {string} view */
  draw(view) {
    const { state, selection, search } = this.app;
    for (const tab of this.tabs) tab.ariaSelected = String(tab.value === view);
    for (const choice of this.modes) choice.show(state.mode);
    this.fold.ariaPressed = String(state.fold);
    if (this.search.value !== state.search) this.search.value = state.search;
    this.found.value = this.#found.get([selection, search, search.excuse], () =>
      this.#describeSearch(),
    );
  }
}
