// The files that have samples, and one of them line by line.

import { Memo } from "../data/memo.js";
import { Choice, el, emptyState, fill } from "../widgets/dom.js";
import { giveFocus } from "../widgets/host.js";
import { Table, textColumn } from "../widgets/table.js";
import { SourceListing } from "./source_listing.js";

/** @typedef {{ file: number, self: number, total: number, category: Category }} Row */

export class SourceView {
  /** @type {Memo<import("../widgets/table.js").TableContent<Row>>} */
  #files = new Memo();
  /** @type {Memo<SourceListing>} */
  #listing = new Memo();
  #marked = new Memo();
  #file = -1;
  #line = 0;

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    /** @type {Table<Row>} */
    this.table = new Table(app, "Files", {
      isChosen: ({ file }) => file === this.#file,
      visit: ({ file }) => app.update({ file, line: 0 }, "adjustment"),
      open: () => this.focus(),
    });
    /** @type {[string, string][]} */
    const extents = [
      ["false", "Hot lines"],
      ["true", "All lines"],
    ];
    this.extents = new Choice("Lines", extents, (whole) => app.update({ whole: whole === "true" }));
    /** @type {[string, string][]} */
    const measures = [
      ["self", "Self"],
      ["total", "Total"],
    ];
    this.measures = new Choice("Heat", measures, (measure) => app.update({ measure }));
    this.path = el("span", "clipped path");
    this.caveat = el("div", "notice");
    const estimate =
      "These figures are estimates: folding and filters need stacks, which this profile lacks. " +
      "Only calls that are known to have happened are listed.";
    this.estimate = el("div", "notice", estimate);
    const label = "Source. Up and down move between the lines that have samples.";
    this.code = el("div", { class: "code", tabindex: 0, role: "group", "aria-label": label });
    this.code.addEventListener("click", (event) => this.#click(event));
    this.code.addEventListener("keydown", (event) => this.#key(event));
    const bar = el("div", "bar", this.path, this.extents.element, this.measures.element);
    const listing = el("div", "view", bar, this.estimate, this.caveat, this.code);
    this.element = el("div", "source", this.table.element, listing);
  }

  /** @param {MouseEvent} event */
  #click({ target }) {
    const element = /** @type {Element} */ (target);
    const line = Number(element.closest(".hot")?.getAttribute("data-line"));
    if (!line || element.closest("button") || getSelection()?.isCollapsed === false) return;
    this.app.update({ file: this.#file, line }, "adjustment");
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const hot = [...this.code.querySelectorAll(".hot")];
    const lines = hot.map((row) => Number(row.getAttribute("data-line")));
    let line;
    if (event.key === "ArrowDown") line = lines.find((each) => each > this.#line);
    else if (event.key === "ArrowUp") line = lines.findLast((each) => each < this.#line);
    else if (event.key === "Enter")
      hot[lines.indexOf(this.#line)]?.querySelector("button")?.click();
    else return;
    event.preventDefault();
    if (line) this.app.update({ file: this.#file, line }, "adjustment");
  }

  /** @returns {import("../widgets/table.js").TableContent<Row>} */
  #listFiles() {
    const { app } = this;
    const { profile, selection, matches } = app;
    const { frameFile, frameLine, frameFunction } = profile.columns;
    const { self, total } = selection.costsBy(frameFile, profile.files.length);
    /** @type {Map<number, Row>} */
    const files = new Map();
    frameFile.forEach((file, frame) => {
      const fn = frameFunction[frame];
      if (!frameLine[frame] || total[file] === 0 || matches?.[fn] === 0) return;
      const { category } = profile.functions[fn].home;
      files.set(file, { file, self: self[file], total: total[file], category });
    });
    /** @type {(title: string, value: (row: Row) => number) => import("../widgets/table.js").TableColumn<Row>} */
    const share = (title, value) => ({
      title,
      value,
      width: selection.isEstimate ? "76px" : "68px",
      cell: (row) => [app.share(value(row))],
    });
    return {
      rows: [...files.values()].sort((a, b) => b.self - a.self || b.total - a.total),
      columns: [
        share("Self", (row) => row.self),
        ...(profile.header.isEstimate ? [] : [share("Total", (row) => row.total)]),
        textColumn("File", (row) => profile.files[row.file].short, {
          colour: (row) => row.category,
          keepsEnd: true,
        }),
      ],
      empty: "No file matches.",
    };
  }

  #caveat() {
    const { sources, header } = this.app.profile;
    const source = sources.get(this.#file);
    if (source)
      return source.isNewer && "This file is newer than the recording: its lines may have moved.";
    if (!header.wantsSource) return "The source was left out of this page with --no-source.";
    return "This file is not in the page. If you have a copy of what ran, give 'truestack view' its folder with --source-dir.";
  }

  #makeListing() {
    const listing = new SourceListing(this.app, this.#file);
    const titles = [el("span", "share", "Self"), el("span", "share", "Total")];
    const head = el("div", "line head", ...titles, el("span", "line-number", "Line"));
    const none = emptyState("No lines", "No line of this file has a cost of its own here.");
    fill(
      this.code,
      listing.costs.size > 0 ? [el("div", "lines", head, ...listing.rows())] : [none],
    );
    return listing;
  }

  /** @param {SourceListing} listing */
  #markLine(listing) {
    for (const old of this.code.querySelectorAll(".instruction")) old.remove();
    this.code.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const row = this.code.querySelector(`[data-line="${this.#line}"]`);
    if (!row) return;
    row.setAttribute("aria-current", "true");
    row.after(...listing.instructions(this.#line));
    const below = row.getBoundingClientRect().top - this.code.getBoundingClientRect().top;
    const { clientHeight } = this.code;
    if (below < 30 || below > clientHeight - 30) this.code.scrollTop += below - clientHeight / 3;
  }

  focus() {
    giveFocus(this.code);
  }

  draw() {
    const { selection, state, matches, profile } = this.app;
    const files = this.#files.get([selection, matches], () => this.#listFiles());
    const first = files.rows.find(({ category }) => category === "own") ?? files.rows[0];
    this.#file = state.file >= 0 ? state.file : (first?.file ?? 0);
    this.table.show(files);
    this.extents.show(String(state.whole));
    this.measures.show(state.measure);
    this.path.textContent = this.path.title = profile.files[this.#file].path;
    this.estimate.hidden = !selection.isEstimate;
    fill(this.caveat, [this.#file > 0 && this.#caveat()]);

    const inputs = [selection, this.#file, state.whole, state.measure];
    const listing = this.#listing.get(inputs, () => this.#makeListing());
    this.#line = state.line || listing.hottest.line;
    this.#marked.get([listing, this.#line], () => this.#markLine(listing));
  }
}
