// Puts the parts of the page together, and draws those that show.

import { App } from "./app.js";
import { printable, spellBytes, spellCount, spellDuration } from "./data/words.js";
import { makeHelp } from "./keys.js";
import { ChangesView } from "./views/changes.js";
import { Details } from "./views/details.js";
import { FlameView } from "./views/flame.js";
import { FunctionsView } from "./views/functions.js";
import { SourceView } from "./views/source.js";
import { Status } from "./views/status.js";
import { SummaryView } from "./views/summary.js";
import { TasksView, ThreadsView } from "./views/threads.js";
import { Timeline } from "./views/timeline.js";
import { Toolbar } from "./views/toolbar.js";
import { button, el, emptyState, fill, icon, svg } from "./widgets/dom.js";
import { hideTooltip, tooltip } from "./widgets/tooltip.js";

/**
 * @typedef {object} Tab
 * @property {string} name
 * @property {string} title
 * @property {View} view
 * @property {boolean} [showsCode] so it has the side panel, and nothing to show without samples
 * @property {boolean} [isWide] so it does without the side panel
 * @property {number} [badge]
 */

/**
 * @param {App} app
 * @returns {Tab[]}
 */
function makeTabs(app) {
  const { comparison, header, views } = app.profile;
  /** @type {Record<string, () => Omit<Tab, "name">>} */
  const makers = {
    flame: () => ({ title: "Flame graph", view: new FlameView(app), showsCode: true }),
    functions: () => {
      const view = comparison ? new ChangesView(app, comparison) : new FunctionsView(app);
      return { title: "Functions", view, showsCode: true };
    },
    source: () => ({ title: "Source", view: new SourceView(app), showsCode: true, isWide: true }),
    threads: () => ({ title: "Threads", view: new ThreadsView(app) }),
    tasks: () => ({ title: "Tasks", view: new TasksView(app) }),
    summary: () => ({
      title: "Summary",
      view: new SummaryView(app),
      badge: header.findings?.length,
    }),
  };
  return views.map((name) => ({ name, ...makers[name]() }));
}

/** @param {import("./data/profile.js").Profile} profile */
function factsOf({ header, samples, processes }) {
  const threads = samples.threads.filter((t) => (t.tid || t.name) && !t.isFromBooks).length;
  const peak = processes.reduce((most, { peakBytes }) => Math.max(most, peakBytes ?? 0), 0);
  const peakName = header.heap ? "peak resident memory" : "peak memory";
  const facts = [
    header.durationNs && spellDuration(header.durationNs),
    threads > 0 && spellCount(threads, "thread"),
    processes.length > 1 && spellCount(processes.length, "process", "processes"),
    peak > 0 && `${processes.length > 1 ? "largest" : peakName} ${spellBytes(peak)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

/**
 * What was compared, unless it is all of both profiles.
 * @param {Header} header
 * @param {Comparison} comparison
 */
function scopeOf({ filters }, { modeTitles: [before, after], isEstimate }) {
  const mode = before === after ? before : `${before || "All time"} → ${after || "All time"}`;
  const sentences = [
    mode && `Mode: ${mode}.`,
    filters.length > 0 && `Filters on both profiles: ${filters.join("; ")}.`,
    isEstimate && "All figures are estimates: the filters need stacks, which had to be guessed.",
  ];
  return printable(sentences.filter(Boolean).join(" "));
}

/** @param {import("./data/profile.js").Profile} profile */
function noticesOf({ header, comparison }) {
  const verdicts = comparison && [
    comparison.sentence,
    comparison.evidence === "measured" && "These profiles don't say how noisy they are.",
    ...comparison.gate,
  ];
  return el(
    "div",
    "notices",
    verdicts && el("div", "verdict", printable(verdicts.filter(Boolean).join(" "))),
    comparison && el("div", "notice scope", scopeOf(header, comparison)),
    ...header.warnings.map((warning) => el("div", "notice", `Warning: ${printable(warning)}`)),
  );
}

export class Shell {
  /** @type {Tab | undefined} */
  #shown;
  #wasEmpty = false;

  /** @param {import("./data/profile.js").Profile} profile */
  constructor(profile) {
    const app = new App(profile, () => this.draw());
    this.app = app;
    this.tabs = makeTabs(app);
    this.toolbar = new Toolbar(app, this.tabs);
    this.timeline = profile.hasTimes ? new Timeline(app) : null;
    this.details = new Details(app);
    this.status = new Status(app);
    this.help = makeHelp();
    this.empty = el("div", "view");
    const views = this.tabs.map(({ view }) => view.element);
    fill(document.body, [
      this.#heading(),
      noticesOf(profile),
      this.timeline?.element,
      this.toolbar.element,
      el("main", {}, ...views, this.empty, this.details.element),
      this.status.element,
      this.help,
      tooltip,
    ]);
  }

  #heading() {
    const { profile } = this.app;
    const title = printable(profile.header.title);
    document.title = title ? `${title} · truestack` : "truestack";
    const bars = svg("path", { d: "M0 1h16v4H0zM0 6h11v4H0zM0 11h6v4H0z" });
    const theme = { class: "plain", "aria-label": "Light or dark", title: "Light or dark (d)" };
    const keys = { class: "plain", "aria-label": "Keys", title: "Keys (?)" };
    const moon = icon("M13.5 9.6A5.8 5.8 0 1 1 6.4 2.5a4.7 4.7 0 0 0 7.1 7.1z");
    const keyboard = icon("M1.5 4h13v8.5h-13zM4 6.7h.1M6.7 6.7h.1M9.3 6.7h.1M12 6.7h.1M5 9.8h6");
    return el(
      "header",
      "heading",
      el("span", "brand", svg("svg", { viewBox: "0 0 16 16" }, bars), "truestack"),
      el("h1", { class: "clipped", title }, title),
      el("span", "facts muted", factsOf(profile)),
      button(theme, () => this.toggleTheme(), moon),
      button(keys, () => this.help.showModal(), keyboard),
    );
  }

  #explainEmptiness() {
    const { app } = this;
    if (!app.isFiltered) {
      const advice = "The program may have ended before the first one, or a filter kept none.";
      return emptyState("This profile has no samples", advice);
    }
    const clear = button("link", () => app.clearFilters(), "Show everything");
    return emptyState("No samples here", "None fits this mode, time and threads. ", clear);
  }

  toggleTheme() {
    this.app.update({ theme: this.app.theme.name === "dark" ? "light" : "dark" });
  }

  focusView() {
    if (!this.#wasEmpty) this.#shown?.view.focus?.();
  }

  /** Whether the keyboard's place has gone, as a button does that has done its job. */
  get #hasLostFocus() {
    const active = document.activeElement;
    return !active || active === document.body || active.closest("[hidden]") !== null;
  }

  draw() {
    const { state, selection, theme } = this.app;
    const tab = this.tabs.find(({ name }) => name === state.view) ?? this.tabs[0];
    const isEmpty = Boolean(tab.showsCode) && selection.isEmpty;
    document.documentElement.dataset.theme = theme.name;
    for (const { view } of this.tabs) view.element.hidden = view !== tab.view || isEmpty;
    this.details.element.hidden = !tab.showsCode || Boolean(tab.isWide) || isEmpty;
    this.empty.hidden = !isEmpty;

    this.toolbar.draw(tab.name);
    this.status.draw();
    this.timeline?.draw();
    if (!this.details.element.hidden) this.details.draw();
    if (isEmpty) fill(this.empty, [this.#explainEmptiness()]);
    else tab.view.draw();

    const isNewTab = tab !== this.#shown;
    const isRefilled = this.#wasEmpty && !document.activeElement?.closest(".timeline, .search");
    this.#shown = tab;
    this.#wasEmpty = isEmpty;
    if (isNewTab || isEmpty) hideTooltip();
    if (isNewTab || isRefilled || this.#hasLostFocus) this.focusView();
  }
}
