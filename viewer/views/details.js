// The side panel: one function with its callers, callees and lines, or else the hottest ones.

import { isChange, judge, spellDifference, spellGrowth, VERDICT_NAMES } from "../data/change.js";
import { Memo } from "../data/memo.js";
import { printable, spellCount } from "../data/words.js";
import { button, el, fill, icon, swatch } from "../widgets/dom.js";
import { giveFocus } from "../widgets/host.js";
import { figures } from "../widgets/tooltip.js";
import { answerOf } from "./answer.js";

const MOST_ROWS = 12;
const GUESSED_CALLS = "This profile has no stacks, so some of these calls may never have happened.";
const DIRECT_CALLS =
  "This profile has no stacks, so calls through a folded library are not listed.";

/** @param {string} text */
function caveat(text) {
  return el("section", "muted detail", text);
}

/**
 * @typedef {object} Entry
 * @property {number} size of its bar, and what it sorts by
 * @property {import("../widgets/dom.js").Child} figure
 * @property {import("../widgets/dom.js").Child[]} label
 * @property {string} title
 * @property {() => void} choose
 */

/**
 * @param {string} title
 * @param {Entry[]} entries
 * @param {number} [whole] the size of a full bar
 */
function list(title, entries, whole = Math.max(0, ...entries.slice(0, 1).map(({ size }) => size))) {
  if (entries.length === 0) return null;
  /** @param {Entry} entry */
  const row = ({ size, figure, label, choose, title: tip }) => {
    const style = `--share: ${Math.min((100 * size) / whole, 100) || 0}%`;
    const attributes = { class: "entry", style, title: tip, "data-value": size };
    return button(
      attributes,
      choose,
      el("span", "clipped", ...label),
      el("span", "figure", figure),
    );
  };
  const rows = entries.slice(0, MOST_ROWS).map(row);
  const section = el("section", { "aria-label": title }, el("h3", {}, title), ...rows);
  if (entries.length > MOST_ROWS) {
    const showAll = () => fill(section, [el("h3", {}, title), ...entries.map(row)]);
    section.append(button("link more", showAll, `${spellCount(entries.length - MOST_ROWS)} more`));
  }
  return section;
}

export class Details {
  #drawn = new Memo();

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.element = el("aside", { class: "details", "aria-label": "Details", tabindex: -1 });
  }

  /**
   * @param {number} fn
   * @param {number} size
   * @param {number | null} [calls]
   * @returns {Entry}
   */
  #entry(fn, size, calls = null, spelling = this.app.selection.spelling) {
    const { app } = this;
    const { name, home } = app.profile.functions[fn];
    const times = calls === null ? "" : ` ×${spellCount(calls)}`;
    return {
      size,
      figure: spelling.share(size),
      label: [swatch(home.category), name, el("span", "muted", times)],
      title: `${name}\n${app.profile.placeOf(fn)}\n${spelling.amount(size)}`,
      choose: () => app.update({ fn }),
    };
  }

  /**
   * @param {number} fn
   * @param {Change} change
   * @returns {Entry}
   */
  #changeEntry(fn, change, spelling = this.app.selection.spelling) {
    const entry = this.#entry(fn, Math.abs(change.after - change.before), null, spelling);
    const text = spellDifference(spelling, change);
    const label = [this.app.profile.functions[fn].name];
    return {
      ...entry,
      label,
      figure: el("span", isChange(change) ? change.verdict : "muted", text),
    };
  }

  #overview() {
    const { selection, profile } = this.app;
    if (profile.comparison) {
      const changed = profile.comparison.functions.filter(({ self }) => isChange(self));
      if (changed.length === 0) {
        const text = `No function changed${profile.comparison.noise ? " beyond noise" : ""}.`;
        return [el("p", "muted", text)];
      }
      return ["grew", "shrank"].map((verdict) => {
        const rows = changed.filter(({ self }) => self.verdict === verdict);
        const entries = rows.map(({ fn, self }) => this.#changeEntry(fn, self));
        return list(verdict === "grew" ? "Grew, by self" : "Shrank, by self", entries);
      });
    }
    const hottest = selection.functions.filter(({ self }) => self > 0).slice(0, MOST_ROWS);
    const own = selection.functions
      .filter(({ fn }) => profile.functions[fn].home.category === "own")
      .sort((a, b) => b.total - a.total)
      .slice(0, MOST_ROWS);
    return [
      ...answerOf(this.app),
      list(
        `${selection.isOfHeap ? "Largest" : "Hottest"}, by self`,
        hottest.map(({ fn, self }) => this.#entry(fn, self)),
      ),
      list(
        "Your code, by total",
        own.map(({ fn, total }) => this.#entry(fn, total)),
      ),
    ];
  }

  /** @param {number} fn */
  #heading(fn) {
    const { app } = this;
    const { name, home } = app.profile.functions[fn];
    const close = { class: "plain", "aria-label": "Close", title: "Close (Esc)" };
    const place = app.profile.placeOf(fn);
    const path = { class: "place link", title: app.profile.files[home.file].path };
    return el(
      "header",
      {},
      el("h2", {}, swatch(home.category), name),
      button(close, () => app.update({ fn: 0 }), icon("M4 4l8 8M12 4l-8 8")),
      app.hasSource(fn)
        ? button(path, () => app.show(fn), place)
        : el("span", { ...path, class: "place muted" }, place),
    );
  }

  /** @param {number} fn */
  #hottestLines(fn) {
    const { app } = this;
    const { file } = app.profile.functions[fn].home;
    const source = app.profile.sources.get(file);
    const entries = [...app.selection.lines(file, fn)].map(([line, { self, total }]) => {
      const code = printable(source?.lines[line - 1]?.trim() ?? "");
      return {
        size: total ?? self,
        figure: app.share(total ?? self),
        label: [el("code", {}, el("span", "muted", `${line} `), code)],
        title: code,
        choose: () => app.show(fn, { line }),
      };
    });
    return entries.sort((a, b) => b.size - a.size);
  }

  /** @param {number} subject */
  #costs(subject) {
    const { app } = this;
    const cost = app.selection.functions.find(({ fn }) => fn === subject);
    if (!cost) return [el("p", "muted", "The filters keep no sample of this function.")];
    const { graph, isEstimate } = app.profile.header;
    const areGuessed = isEstimate && !graph;
    const spelling = app.selection.spelling.with({ isEstimate: areGuessed });
    /** @param {"callers" | "callees"} direction */
    const neighbours = (direction) =>
      app.selection
        .neighbours(subject, direction)
        .map(({ fn, total, calls }) => this.#entry(fn, total, calls, spelling));
    return [
      figures([
        ["Total", app.amount(cost.total), app.share(cost.total)],
        ["Self", app.amount(cost.self), app.share(cost.self)],
        ...(cost.calls === null ? [] : [["Calls", spellCount(cost.calls)]]),
      ]),
      list("Callers", neighbours("callers"), cost.total),
      list("Callees", neighbours("callees"), cost.total),
      app.selection.isEstimate && caveat(areGuessed ? GUESSED_CALLS : DIRECT_CALLS),
      list("Lines", this.#hottestLines(subject), cost.total),
    ];
  }

  /**
   * @param {Comparison} comparison
   * @param {number} subject
   */
  #changes(comparison, subject) {
    const { selection, profile } = this.app;
    const row = comparison.functions.find(({ fn }) => fn === subject);
    if (!row) return [];
    /** @param {"callers" | "callees"} direction */
    const neighbours = (direction) => {
      const columns = [selection.baseline ?? undefined, selection.weights, ...selection.squares];
      const sums = columns.map((weights) => {
        const all = selection.neighbours(subject, direction, weights);
        return new Map(all.map(({ fn, total }) => [fn, total]));
      });
      return [...new Set([...sums[0].keys(), ...sums[1].keys()])]
        .map((fn) => {
          const [before, after, ...squares] = sums.map((each) => each.get(fn) ?? 0);
          return this.#changeEntry(
            fn,
            judge(comparison, before, after, squares),
            selection.stackSpelling,
          );
        })
        .sort((a, b) => b.size - a.size);
    };
    /** @type {(label: string, change: Change) => string[]} */
    const figure = (label, change) => [
      isChange(change) ? label : `${label}: ${VERDICT_NAMES[change.verdict].toLowerCase()}`,
      spellDifference(selection.spelling, change),
      spellGrowth(change),
    ];
    return [
      figures([figure("Total", row.total), figure("Self", row.self)]),
      list("Callers", neighbours("callers")),
      list("Callees", neighbours("callees")),
      profile.header.isEstimate && caveat(GUESSED_CALLS),
    ];
  }

  #content() {
    const { fn } = this.app.state;
    const { comparison } = this.app.profile;
    if (fn === 0) return this.#overview();
    return [this.#heading(fn), ...(comparison ? this.#changes(comparison, fn) : this.#costs(fn))];
  }

  draw() {
    const { selection, state } = this.app;
    this.element.classList.toggle("has-function", state.fn !== 0);
    this.#drawn.get([selection, state.fn, this.app.showsWholeRecording], () => {
      const hadFocus = this.element.contains(document.activeElement);
      fill(this.element, this.#content());
      if (hadFocus) giveFocus(this.element);
    });
  }
}
