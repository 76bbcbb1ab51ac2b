// The table of a comparison.

import { isChange, spellDifference, spellGrowth, VERDICT_NAMES } from "../data/change.js";
import { Memo } from "../data/memo.js";
import { Choice, el } from "../widgets/dom.js";
import { Table, textColumn } from "../widgets/table.js";

/** @typedef {Change & { fn: number }} Row */

export class ChangesView {
  /** @type {Memo<import("../widgets/table.js").TableContent<Row>>} */
  #content = new Memo();

  /**
   * @param {import("../app.js").App} app
   * @param {Comparison} comparison
   */
  constructor(app, comparison) {
    this.app = app;
    this.comparison = comparison;
    /** @type {[string, string][]} */
    const measures = [
      ["self", "Self"],
      ["total", "Total"],
    ];
    this.measures = new Choice("Measure", measures, (measure) => app.update({ measure }));
    /** @type {Table<Row>} */
    this.table = new Table(app, "Changes", {
      isChosen: ({ fn }) => fn === app.state.fn,
      visit: ({ fn }) => app.update({ fn }, "adjustment"),
    });
    this.element = el("div", "view", el("div", "bar", this.measures.element), this.table.element);
  }

  #columns() {
    const { app } = this;
    const { functions } = app.profile;
    /** @type {(title: string, value: (row: Row) => number, text: (row: Row) => string) => import("../widgets/table.js").TableColumn<Row>} */
    const figure = (title, value, text) => ({
      title,
      value,
      width: "104px",
      cell: (row) => [el("span", isChange(row) ? row.verdict : "muted", text(row))],
    });
    /** @param {"before" | "after"} side */
    const amount = (side) => ({
      title: side === "before" ? "Before" : "After",
      width: "104px",
      value: (/** @type {Row} */ row) => row[side],
      cell: (/** @type {Row} */ row) => [app.number(row[side])],
    });
    /** @type {import("../widgets/table.js").TableColumn<Row>[]} */
    const columns = [
      figure(
        "Change",
        (row) => Math.abs(row.after - row.before),
        (row) => spellDifference(app.selection.spelling, row),
      ),
      figure("Growth", (row) => row.after / row.before || 0, spellGrowth),
      textColumn("Name", (row) => functions[row.fn].name, {
        colour: (row) => (isChange(row) ? row.verdict : "marker"),
        width: "minmax(180px, 2fr)",
      }),
      textColumn("Verdict", (row) => VERDICT_NAMES[row.verdict], { isMuted: true, width: "132px" }),
      amount("before"),
      amount("after"),
      textColumn("Place", (row) => app.profile.placeOf(row.fn), { isMuted: true, keepsEnd: true }),
    ];
    return columns;
  }

  focus() {
    this.table.focus();
  }

  draw() {
    const { state, matches } = this.app;
    const content = this.#content.get([state.measure, matches], () => {
      const rows = this.comparison.functions
        .filter(({ fn }) => !matches || matches[fn])
        .map(({ fn, self, total }) => ({ fn, ...(state.measure === "self" ? self : total) }))
        .sort((a, b) => Math.abs(b.after - b.before) - Math.abs(a.after - a.before));
      return { rows, columns: this.#columns(), empty: "Nothing matches the search." };
    });
    this.measures.show(state.measure);
    this.table.show(content);
  }
}
