// The bottom line: what the numbers are of, the filters in force, and the quality.

import { spellCount, spellMoment } from "../data/words.js";
import { button, el, fill, icon } from "../widgets/dom.js";

export class Status {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    const { header, comparison } = app.profile;
    this.app = app;
    this.kept = el("span", "kept");
    const sides = comparison && [
      comparison.qualityBefore.length > 0 && `Before: ${comparison.qualityBefore.join(", ")}.`,
      comparison.qualityAfter.length > 0 && `After: ${comparison.qualityAfter.join(", ")}.`,
    ];
    // A number of samples alone is on the left already.
    const own =
      header.quality && header.quality.length > 1 ? `Quality: ${header.quality.join(", ")}` : "";
    const quality = sides?.filter(Boolean).join(" ") ?? own;
    const line = el("span", { class: "quality clipped muted", title: quality }, quality);
    this.element = el("footer", "status", this.kept, line);
  }

  /**
   * @param {string} text
   * @param {Partial<import("../data/state.js").State>} undo
   */
  #chip(text, undo) {
    const attributes = { class: "chip", title: "Remove this filter" };
    const cross = icon("M5 5l6 6M11 5l-6 6");
    return button(attributes, () => this.app.update(undo), el("span", "clipped", text), cross);
  }

  #chips() {
    const { state, profile } = this.app;
    const { range, threads, task } = state;
    const times = range?.map((time) => spellMoment(time, (range[1] - range[0]) / 100));
    const names = threads.map((thread) => profile.samples.threads[thread].label);
    const who = names.length > 2 ? spellCount(names.length, "thread") : names.join(", ");
    return [
      times && this.#chip(times.join(" to "), { range: null }),
      who && this.#chip(who, { threads: [] }),
      task > 0 && this.#chip(profile.tasks[task] || "[unnamed]", { task: 0 }),
    ];
  }

  draw() {
    const { app } = this;
    const { selection } = app;
    const { comparison, unit, header } = app.profile;
    if (comparison) {
      const { before, after } = comparison.total;
      fill(this.kept, [el("b", {}, `${app.amount(before)} → ${app.amount(after)}`)]);
      return;
    }
    const text = `${app.mode.totalLabel}: ${app.amount(selection.total)}`;
    const counts = !header.isEstimate && !unit.isSampleCount;
    fill(this.kept, [
      el("b", { "data-value": selection.total }, text),
      counts ? el("span", "muted", spellCount(selection.observations, "sample")) : null,
      header.isFiltered && el("span", "muted", "filtered when the page was made"),
      ...this.#chips(),
    ]);
  }
}
