// The table of functions, or of their files, packages or libraries.

import { Memo } from "../data/memo.js";
import { printable, spellCount } from "../data/words.js";
import { Choice, el } from "../widgets/dom.js";
import { costColumn, Table, textColumn } from "../widgets/table.js";

/**
 * A group's `fn` is 0.
 * @typedef {FunctionCost & { name: string, home: Home }} Row
 */

export class FunctionsView {
  /** @type {Memo<import("../widgets/table.js").TableContent<Row>>} */
  #content = new Memo();

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    /** @type {[string, string][]} */
    const groups = [
      ["function", "Functions"],
      ["file", "Files"],
      ["package", "Packages"],
      ["library", "Libraries"],
    ];
    this.groups = new Choice("Sum by", groups, (group) => app.update({ group }));
    /** @type {Table<Row>} */
    this.table = new Table(app, "Functions", {
      isChosen: ({ fn }) => fn !== 0 && fn === app.state.fn,
      visit: ({ fn }) => fn && app.update({ fn }, "adjustment"),
      open: ({ fn }) => app.hasSource(fn) && app.show(fn),
    });
    this.note = el("span", "muted hint");
    const bar = el("div", "bar", this.groups.element, this.note);
    this.element = el("div", "view", bar, this.table.element);
  }

  /** @returns {Row[]} */
  #rows() {
    const { selection, state, matches, profile } = this.app;
    if (state.group === "function") {
      return selection.functions
        .filter(({ fn }) => !matches || matches[fn])
        .map((cost) => ({ ...profile.functions[cost.fn], ...cost }));
    }
    /** @param {Home} home */
    const nameOf = (home) => {
      if (state.group === "file") return profile.files[home.file].path || printable(home.library);
      return printable(state.group === "package" ? home.package : home.library);
    };
    const found = matches && profile.functions.filter((_, fn) => matches[fn]);
    const wanted = found && new Set(found.map(({ home }) => nameOf(home)));
    return selection
      .groups(nameOf)
      .filter(({ name }) => !wanted || wanted.has(name))
      .map((group) => ({ ...group, fn: 0, calls: null }));
  }

  /** @param {Row[]} rows */
  #columns(rows) {
    const { app } = this;
    const { spelling, stackSpelling } = app.selection;
    /** @type {import("../widgets/table.js").TableColumn<Row>[]} */
    const columns = [
      costColumn(spelling, "Self", (row) => row.self),
      costColumn(
        app.state.group === "function" ? spelling : stackSpelling,
        "Total",
        (row) => row.total,
      ),
    ];
    if (rows.some(({ calls }) => calls !== null)) {
      columns.push({
        title: "Calls",
        width: "110px",
        value: ({ calls }) => calls ?? 0,
        cell: ({ calls }) => [calls !== null && spellCount(calls)],
      });
    }
    const keepsEnd = app.state.group !== "function";
    columns.push(
      textColumn("Name", (row) => row.name, { colour: (row) => row.home.category, keepsEnd }),
    );
    if (app.state.group === "function") {
      columns.push(
        textColumn("Place", (row) => app.profile.placeOf(row.fn), {
          isMuted: true,
          keepsEnd: true,
        }),
      );
    }
    return columns;
  }

  focus() {
    this.table.focus();
  }

  draw() {
    const { selection, state, matches, profile } = this.app;
    const content = this.#content.get([selection, state.group, matches], () => {
      const rows = this.#rows();
      const empty = matches ? "Nothing matches the search." : "These samples have no frames.";
      return { rows, columns: this.#columns(rows), empty };
    });
    const isExact = !profile.header.isEstimate || (selection.graph && state.group === "function");
    const caveat = isExact ? "" : ", from estimated stacks";
    this.note.textContent = spellCount(content.rows.length, "row") + caveat;
    this.groups.show(state.group);
    this.table.show(content);
  }
}
