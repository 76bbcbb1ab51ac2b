// The bottom line: what the numbers are of, the filters in force, and the quality.

import { setsIdleAside } from "../data/filter.js";
import { printable, spellCount, spellDuration, spellMoment } from "../data/words.js";
import { button, el, fill, icon } from "../widgets/dom.js";

export class Status {
  /** @param {import("../app.js").App} app */
  constructor(app) {
    const { comparison } = app.profile;
    this.app = app;
    this.kept = el("span", "kept");
    const sides = comparison && [
      comparison.qualityBefore.length > 0 && `Before: ${comparison.qualityBefore.join(", ")}.`,
      comparison.qualityAfter.length > 0 && `After: ${comparison.qualityAfter.join(", ")}.`,
    ];
    this.quality = el("span", "quality clipped muted");
    this.quality.textContent = this.quality.title = sides?.filter(Boolean).join(" ") ?? "";
    this.element = el("footer", "status", this.kept, this.quality);
  }

  /**
   * @param {string} text
   * @param {Partial<import("../data/state.js").State>} undo
   */
  #chip(text, undo) {
    const attributes = { class: "chip", title: `${text}\nClick to remove this filter` };
    const cross = icon("M5 5l6 6M11 5l-6 6");
    return button(attributes, () => this.app.update(undo), el("span", "clipped", text), cross);
  }

  #chips() {
    const { state, profile } = this.app;
    const { range, at, threads, task } = state;
    const times = range?.map((time) => spellMoment(time, (range[1] - range[0]) / 100));
    const who = threads.length > 0 && profile.nameThreads(threads);
    return [
      times && this.#chip(times.join(" to "), { range: null }),
      at !== null && this.#chip(`Moment ${spellDuration(at)}`, { at: null }),
      who && this.#chip(who, { threads: [] }),
      task > 0 && this.#chip(profile.tasks[task] || "[unnamed]", { task: 0 }),
    ];
  }

  /** In time order, which of the threads the total is of. */
  #lane() {
    const { state, profile, selection, isInTimeOrder } = this.app;
    if (!isInTimeOrder || state.threads.length === 1 || profile.samples.threads.length < 2)
      return null;
    return el("span", "muted clipped", `in ${profile.nameThread(selection.filter.threads[0])}`);
  }

  #idle() {
    const { app } = this;
    const { state, profile } = app;
    const count = profile.samples.idleThreads.length;
    const isAside = setsIdleAside(profile, state);
    if (count === 0 || !(state.idle || isAside || profile.hasTimes)) return null;
    const fate = state.idle ? "shown" : isAside ? "set aside" : "not in the timeline";
    const title = "Threads that spent nearly all their time in one wait, and never left it";
    const toggle = () => app.update({ idle: !state.idle });
    return el(
      "span",
      { class: "idle", title },
      `${spellCount(count, "idle thread")} ${fate}. `,
      button("link", toggle, state.idle ? "Set aside" : "Show"),
    );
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
    const spelling = header.graph
      ? selection.spelling.with({ isEstimate: false })
      : selection.spelling;
    const when = selection.moment ? ` at ${spellDuration(selection.moment.time)}` : "";
    const text = `${app.mode.totalLabel}: ${spelling.amount(selection.total)}${when}`;
    // A number of samples alone is on the left already.
    const parts = header.heap?.quality[app.state.mode] ?? header.quality ?? [];
    this.quality.textContent = this.quality.title =
      parts.length > 1 ? `Quality: ${parts.join(", ")}` : "";
    const filters = printable(header.filters.join("; "));
    const counts = !header.isEstimate && !unit.isSampleCount && !selection.isOfHeap;
    fill(this.kept, [
      el("b", { "data-value": selection.total }, text),
      this.#lane(),
      counts ? el("span", "muted", spellCount(selection.observations, "sample")) : null,
      filters && el("span", { class: "muted clipped", title: filters }, filters),
      ...this.#chips(),
      this.#idle(),
    ]);
  }
}
