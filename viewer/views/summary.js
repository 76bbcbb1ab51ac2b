// Findings, where the time went in the large, and how far to trust the recording.

import { setsIdleAside } from "../data/filter.js";
import { Memo } from "../data/memo.js";
import { ACTIVITIES, ACTIVITY_NAMES, printable, spellCount, spellShare } from "../data/words.js";
import { activityBar } from "../widgets/activity_bar.js";
import { button, el, fill, legendEntry, swatch } from "../widgets/dom.js";
import { giveFocus } from "../widgets/host.js";

const MOST_ROWS = 8;
const LONGEST_FIGURE = 20; // a longer cell is a name, and may wrap

/** @typedef {import("../widgets/dom.js").Child} Child */

/**
 * @param {string} title
 * @param {Child[]} content
 */
function card(title, ...content) {
  return el("section", { class: "card", "aria-label": title }, el("h3", {}, title), ...content);
}

/**
 * @param {number} share
 * @param {string} figure
 * @param {() => void} choose
 * @param {Child[]} label
 */
function entry(share, figure, choose, ...label) {
  const attributes = { class: "entry", style: `--share: ${100 * share}%` };
  return button(attributes, choose, el("span", "clipped", ...label), el("span", "figure", figure));
}

export class SummaryView {
  #drawn = new Memo();

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.element = el("div", { class: "summary", tabindex: -1 });
  }

  /** @param {number} frame */
  #frameLabel(frame) {
    const { profile } = this.app;
    const { frameFunction, frameFile, frameLine } = profile.columns;
    const { name, home } = profile.functions[frameFunction[frame]];
    const place = profile.place(frameFile[frame], frameLine[frame]);
    return [swatch(home.category), name, el("span", "muted", `  ${place}`)];
  }

  /** @param {number} frame */
  #showFrame(frame) {
    const { frameFunction, frameFile, frameLine } = this.app.profile.columns;
    this.app.show(frameFunction[frame], { line: frameLine[frame], file: frameFile[frame] });
  }

  /**
   * @param {FindingRow} row
   * @param {Finding} finding
   */
  #findingRow(row, finding) {
    const { fn, name, place, code, cells, details } = row;
    const open = () => this.app.showFound(row, finding);
    const label = el(
      "td",
      {},
      fn ? button("link", open, name) : name,
      el("span", "muted", ` ${place}`),
      code && el("div", "detail", el("code", {}, code)),
      ...details.map((detail) => el("div", "muted detail", detail)),
    );
    const figures = cells.map((cell) =>
      el("td", cell.length > LONGEST_FIGURE ? "words" : "figure", cell),
    );
    return el("tr", {}, ...figures, label);
  }

  /** @param {Finding} finding */
  #finding(finding) {
    const { title, headline, sentences, columns, labelTitle, rows } = finding;
    const heads = [...columns, labelTitle].map((text) => el("th", "muted", text));
    const table = el(
      "table",
      {},
      el("tr", {}, ...heads),
      ...rows.map((row) => this.#findingRow(row, finding)),
    );
    const words = sentences.join(" ") || headline;
    const text = words && el("p", {}, words);
    return card(title, text, rows.length > 0 && table);
  }

  #states() {
    const { app } = this;
    const { samples } = app.profile;
    const sums = ACTIVITIES.map(() => 0);
    samples.forEach(app.selection.filter, (sample, weight) => {
      sums[app.lanes.activityOf[samples.state[sample]]] += weight;
    });
    if (sums.filter(Boolean).length < 2) return null;
    const rows = ACTIVITIES.map((each, i) => {
      const figure = el("span", "figure", `${app.amount(sums[i])} · ${app.share(sums[i])}`);
      return sums[i] > 0 && el("div", "entry", legendEntry(each, ACTIVITY_NAMES[each]), figure);
    });
    const title = `What ${app.selection.filter.ofTasks ? "tasks" : "threads"} did`;
    return card(title, activityBar(sums), ...rows);
  }

  #waits() {
    const places = this.app.selection.waits();
    const total = places.reduce((sum, { weight }) => sum + weight, 0);
    const entries = places
      .slice(0, MOST_ROWS)
      .map(({ frame, cause, excuse, weight }) =>
        entry(
          weight / total,
          spellShare(weight, total),
          () => frame && this.#showFrame(frame),
          cause && el("span", "reason", cause),
          ...(frame ? this.#frameLabel(frame) : [excuse || "[no frames]"]),
        ),
      );
    const { profile, state } = this.app;
    const areAside = setsIdleAside(profile, state) && state.threads.length === 0;
    const idle = areAside ? profile.samples.idleThreads.length : 0;
    const threads = idle === 1 ? "1 thread that" : `${spellCount(idle)} threads that`;
    const note = idle > 0 && el("p", "muted", `Left out: ${threads} never left one wait.`);
    const title = `Where threads waited, ${this.app.amount(total)} in all`;
    return total > 0 && card(title, ...entries, note);
  }

  #libraries() {
    const { app } = this;
    const groups = app.selection.groups((home) => printable(home.library));
    const open = () => app.update({ view: "functions", group: "library" });
    const entries = groups
      .filter(({ self }) => self > 0)
      .slice(0, MOST_ROWS)
      .map(({ name, home, self }) =>
        entry(self / app.selection.total, app.share(self), open, swatch(home.category), name),
      );
    return entries.length > 0 && card("Self by library", ...entries);
  }

  #recording() {
    const { header, processes } = this.app.profile;
    const versions = [...new Set(processes.map(({ python }) => python))].filter(Boolean);
    const facts = [
      ["Profile", header.title],
      ["Started", header.startUnixNs ? new Date(header.startUnixNs / 1e6).toLocaleString() : ""],
      ["Python", versions.join(", ")],
      ["Format", header.format],
      ["Quality", header.quality?.join(", ")],
      ...header.warnings.map((warning) => ["Warning", warning]),
    ];
    const cells = facts.flatMap(([name, fact]) =>
      fact ? [el("dt", "muted", name), el("dd", {}, printable(fact))] : [],
    );
    return card("The recording", el("dl", {}, ...cells));
  }

  /** Findings are worked out when the page is made, and follow nothing that is chosen in it. */
  #findingsHeading() {
    const { isFiltered, state, profile } = this.app;
    const scope =
      profile.header.filters.length > 0 ? "all that this page holds" : "the whole recording";
    const caveat =
      "The range and the other filters chosen here don't change the findings. " +
      "For those of a part, make a page with 'truestack view --from TIME --to TIME'.";
    return el(
      "header",
      {},
      el("h2", {}, "Findings", el("span", "muted", ` in ${scope}`)),
      (isFiltered || state.fold) && el("p", "notice", caveat),
    );
  }

  focus() {
    giveFocus(this.element);
  }

  draw() {
    const { selection, profile } = this.app;
    this.#drawn.get([selection], () => {
      const findings = (profile.header.findings ?? []).map((finding) => this.#finding(finding));
      const cards = [this.#states(), this.#waits(), this.#libraries(), this.#recording()];
      fill(this.element, [
        findings.length > 0 && this.#findingsHeading(),
        findings.length > 0 && el("div", "cards findings", ...findings),
        el(
          "h2",
          {},
          "Overview",
          el("span", "muted", this.app.isFiltered && " of what the filters keep"),
        ),
        el("div", "cards", ...cards),
      ]);
    });
  }
}
