// A sortable table that has elements only for the rows in sight.

import { Memo } from "../data/memo.js";
import { button, el, fill, swatch } from "./dom.js";
import { giveFocus } from "./host.js";

const ROW = 27;

/**
 * @template Row
 * @typedef {object} TableColumn
 * @property {string} title also its name in the URL
 * @property {string} width a track of the grid
 * @property {(row: Row) => number | string} value to sort by: numbers fall, text rises
 * @property {(row: Row) => import("./dom.js").Child[]} cell
 * @property {boolean} [isText]
 */

/**
 * @template Row
 * @typedef {object} TableContent
 * @property {TableColumn<Row>[]} columns
 * @property {Row[]} rows in their default order, which is that of the first column
 * @property {string} [empty] what to say without rows
 */

/**
 * An amount and its share, over a bar.
 * @template Row
 * @param {import("../data/spelling.js").Spelling} spelling
 * @param {string} title
 * @param {(row: Row) => number} value
 * @returns {TableColumn<Row>}
 */
export function costColumn(spelling, title, value) {
  const whole = spelling.facts.total;
  /** @param {Row} row */
  const cell = (row) => {
    const weight = value(row);
    const style = `--share: ${whole > 0 ? Math.min(Math.max((100 * weight) / whole, 0), 100) : 0}%`;
    const parts = [
      el("span", {}, spelling.number(weight)),
      el("span", "muted", spelling.share(weight)),
    ];
    return [el("span", { class: weight === 0 ? "cost zero" : "cost", style }, ...parts)];
  };
  const isLong = spelling.facts.isOfTasks || spelling.facts.isEstimate;
  return { title, value, cell, width: isLong ? "168px" : "148px" };
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} value
 * @param {object} [looks]
 * @param {(row: Row) => string} [looks.colour]
 * @param {boolean} [looks.isMuted]
 * @param {boolean} [looks.keepsEnd] if it is too long, as for a path or a numbered name
 * @param {string} [looks.width]
 * @returns {TableColumn<Row>}
 */
export function textColumn(title, value, { colour, isMuted, keepsEnd, width } = {}) {
  const classes = ["clipped", isMuted && "muted", keepsEnd && "at-start"].filter(Boolean).join(" ");
  /** @param {Row} row */
  const cell = (row) => [
    colour && swatch(colour(row)),
    el("span", { class: classes, title: value(row) }, el("bdi", { dir: "ltr" }, value(row))),
  ];
  return { title, value, cell, width: width ?? "minmax(140px, 1fr)", isText: true };
}

/** @template Row */
export class Table {
  /** @type {Memo<Row[]>} */
  #sorted = new Memo();
  /** @type {TableContent<Row>} */
  #content = { columns: [], rows: [] };
  /** @type {Row[]} */
  #rows = [];
  #cursor = -1;

  /**
   * @param {import("../app.js").App} app
   * @param {string} label
   * @param {object} behaviour
   * @param {(row: Row) => boolean} [behaviour.isChosen]
   * @param {(row: Row) => void} [behaviour.visit] on a click or an arrow key
   * @param {(row: Row, event: MouseEvent | KeyboardEvent) => void} [behaviour.open] on Enter, and
   *   on a click without `visit` or a double click with it
   */
  constructor(app, label, behaviour) {
    this.app = app;
    this.behaviour = behaviour;
    this.head = el("div", { class: "row head", role: "row" });
    this.body = el("div", { class: "rows", role: "rowgroup" });
    const attributes = { class: "table", role: "grid", tabindex: 0, "aria-label": label };
    this.element = el("div", attributes, this.head, this.body);
    this.element.addEventListener("scroll", () => this.#drawRows());
    this.element.addEventListener("keydown", (event) => this.#key(event));
    this.body.addEventListener("click", (event) => this.#click(event));
    new ResizeObserver(() => this.#drawRows()).observe(this.element);
  }

  /** @param {TableContent<Row>} content */
  show(content) {
    const { sort } = this.app.state;
    const { columns, rows } = content;
    const named = columns.find(({ title }) => title === sort.replace(/^-/, ""));
    const column = named ?? columns[0];
    const isReversed = named !== undefined && sort.startsWith("-");
    this.#content = content;
    this.#rows = this.#sorted.get([content, column, isReversed], () => {
      const sign = Boolean(column.isText) === isReversed ? -1 : 1;
      const keyed = rows.map((row) => ({ row, key: column.value(row) }));
      if (named) keyed.sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)));
      return keyed.map(({ row }) => row);
    });

    const hadFocus = this.head.contains(document.activeElement);
    const heads = columns.map((each) => {
      const { title, isText } = each;
      const order = Boolean(isText) === isReversed ? "descending" : "ascending";
      const next = each === column && !isReversed ? `-${title}` : title;
      const attributes = {
        role: "columnheader",
        class: isText ? "" : "number",
        "aria-sort": each === column ? order : "none",
      };
      return button(attributes, () => this.app.update({ sort: next }), title);
    });
    fill(this.head, heads);
    if (hadFocus) giveFocus(heads[columns.indexOf(column)]);
    this.element.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
    this.element.ariaRowCount = String(rows.length + 1);
    this.body.style.height = `${rows.length * ROW}px`;

    const { isChosen, visit } = this.behaviour;
    const chosen = isChosen && visit ? this.#rows.findIndex(isChosen) : this.#cursor;
    if (chosen !== this.#cursor) this.#moveTo(chosen);
    this.#drawRows();
  }

  focus() {
    giveFocus(this.element);
  }

  /** @param {number} index */
  #moveTo(index) {
    this.#cursor = index;
    if (index < 0) return;
    const { element } = this;
    const lowest = (index + 1) * ROW + this.head.offsetHeight - element.clientHeight;
    element.scrollTop = Math.max(Math.min(element.scrollTop, index * ROW), lowest);
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const { visit, open } = this.behaviour;
    if (event.detail > 1) {
      // The first click may have scrolled another row to here.
      if (visit && this.#cursor in this.#rows) open?.(this.#rows[this.#cursor], event);
      return;
    }
    const index = Math.floor((event.clientY - this.body.getBoundingClientRect().top) / ROW);
    if (!(index in this.#rows)) return;
    this.#cursor = index;
    (visit ?? open)?.(this.#rows[index], event);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const last = this.#rows.length - 1;
    if (event.target !== this.element || last < 0) return;
    const page = Math.floor(this.element.clientHeight / ROW) - 1;
    /** @type {Record<string, number>} */
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.key in moves) {
      this.#moveTo(Math.min(Math.max(this.#cursor + moves[event.key], 0), last));
      this.behaviour.visit?.(this.#rows[this.#cursor]);
      this.#drawRows();
    } else if (event.key === "Enter" && this.#cursor >= 0 && this.#cursor <= last) {
      this.behaviour.open?.(this.#rows[this.#cursor], event);
    } else {
      return;
    }
    event.preventDefault();
  }

  #drawRows() {
    const { columns, empty } = this.#content;
    const first = Math.max(Math.floor(this.element.scrollTop / ROW) - 4, 0);
    const shown = this.#rows.slice(first, first + Math.ceil(this.element.clientHeight / ROW) + 8);
    const rows = shown.map((row, offset) => {
      const index = first + offset;
      const cells = columns.map(({ isText, value, cell }) => {
        const exact = { role: "gridcell", class: isText ? "" : "number", "data-value": value(row) };
        return el("div", exact, ...cell(row));
      });
      const attributes = {
        class: index === this.#cursor ? "row cursor" : "row",
        role: "row",
        style: `top: ${index * ROW}px`,
        "aria-rowindex": index + 2,
        "aria-selected": this.behaviour.isChosen?.(row) ?? false,
      };
      return el("div", attributes, ...cells);
    });
    fill(this.body, this.#rows.length > 0 ? rows : [el("div", "empty", empty)]);
  }
}
