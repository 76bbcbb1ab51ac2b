// What the side panel leads with: the first screen of a report, or the user's lines in what they
// have chosen since.

import { ownLines } from "../data/own_lines.js";
import { printable, spellDuration } from "../data/words.js";
import { button, el } from "../widgets/dom.js";

const MOST_LINES = 8;
const GROWTH = "memory_growth";
const SMALLEST_SHARE = 0.005;

/**
 * @typedef {import("../app.js").App} App
 * @typedef {import("../widgets/dom.js").Child} Child
 */

/**
 * @param {object} parts
 * @param {Child[]} parts.label
 * @param {string} parts.share
 * @param {string} parts.amounts
 * @param {Child} [parts.place] if the label is none
 * @param {string} parts.code
 * @param {string} parts.callee
 */
function cause({ label, share, amounts, place, code, callee }) {
  return el(
    "div",
    { class: "cause", style: `--share: ${parseFloat(share) || 0}%` },
    el("div", "entry", el("span", "clipped", ...label), el("b", "figure", share)),
    place && el("div", "clipped", place),
    code && el("code", { title: code }, code),
    el("div", "muted detail", callee && `→ ${callee} · `, amounts),
  );
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
function section(title, content) {
  if (content.length === 0) return null;
  return el("section", { "aria-label": title }, el("h3", {}, title), ...content);
}

/**
 * @param {App} app
 * @param {Finding | null} table
 * @param {number[]} [entries] the function of each row, if they are entries
 */
function wordedTable(app, table, entries) {
  if (!table) return null;
  const rows = table.rows.map((row, i) => {
    const { fn, name, place, code, callee, cells } = row;
    /** @param {string} text */
    const toSource = (text) => (fn ? button("link", () => app.showFound(row, table), text) : text);
    const [share, total, ...rest] = cells;
    const kinds = rest.flatMap((cell, n) => (cell ? `${table.columns[n + 2]}: ${cell}` : []));
    const amounts = kinds.length > 0 ? `${total} (${kinds.join("; ")})` : total;
    const parts = { share, amounts, code, callee };
    if (!entries) {
      const label = [toSource(name), el("span", "muted", ` ${place}`)];
      return cause({ ...parts, label });
    }
    const zoom = { class: "link", title: "Show it in the flame graph" };
    const label = [entries[i] ? button(zoom, () => app.zoomTo(entries[i]), name) : name];
    return cause({ ...parts, label, place: place && toSource(place) });
  });
  return section(table.title, rows);
}

/**
 * @param {App} app
 * @param {boolean} leading
 */
function headlines(app, leading) {
  const findings = app.profile.header.findings ?? [];
  return findings
    .filter(({ kind, headline, leads }) => headline && (leads || kind === GROWTH) === leading)
    .map(({ headline }) => el("p", "headline", headline, " ", linkToSummary(app)));
}

/** @param {App} app */
function linkToSummary(app) {
  return button("link", () => app.update({ view: "summary" }), "More");
}

/**
 * A recording of memory starts with that, also where it shows time.
 * @param {App} app
 */
function memoryInBrief(app) {
  const memory = app.profile.header.findings?.find(({ kind }) => kind === "memory");
  if (!memory) return null;
  const { heap } = app.profile;
  const see = () => app.update({ mode: heap?.hasBlocks ? "peak" : "growth" });
  const link = button("link", see, "Show the memory");
  return el("div", "headline", ...memory.sentences.map((text) => el("p", {}, text)), link);
}

/** @param {App} app */
function chosenLines(app) {
  const { profile, selection } = app;
  if (profile.header.isEstimate) return null;
  const lines = ownLines(selection).filter(
    ({ weight }, i) => i < MOST_LINES && weight >= SMALLEST_SHARE * selection.total,
  );
  const rows = lines.map(({ fn, file, line, weight, callee }) => {
    const place = profile.place(file, line).replace(/.*\//, "");
    const link = button("link", () => app.show(fn, { file, line }), place);
    return cause({
      label: [link, el("span", "muted", ` ${profile.functions[fn].name}`)],
      share: app.share(weight),
      amounts: app.amount(weight),
      code: printable(profile.sources.get(file)?.lines[line - 1]?.trim() ?? ""),
      callee: callee ? profile.functions[callee].name : "",
    });
  });
  return section(selection.isOfHeap ? "Your lines" : "Your lines, in what you chose", rows);
}

/**
 * What the bytes are, which differs with the mode and the range.
 * @param {App} app
 */
function meaningOfMemory(app) {
  const { selection, state, profile } = app;
  if (!selection.isOfHeap) return null;
  const { mode, range, at, threads } = state;
  const then = spellDuration(selection.moment?.time ?? 0);
  const start = Math.max(range?.[0] ?? -1, profile.header.fromNs ?? -1);
  const within = range ? ` from ${range.map(spellDuration).join(" to ")}` : "";
  const since = start < 0 ? "" : `allocated from ${spellDuration(start)} on and still `;
  /** @type {Record<string, string>} */
  const meanings = {
    peak: `in memory at ${then}, the peak${within}`,
    held: `${since}in memory at ${then}${range || at !== null ? "" : ", the end"}`,
    allocated: `allocated${within}, however briefly`,
    growth: `touched for the first time${within}`,
  };
  const whose = threads.length > 0 ? ` That counts only ${profile.nameThreads(threads)}.` : "";
  return el(
    "p",
    "headline",
    el("b", {}, app.amount(selection.total)),
    ` ${meanings[mode]}.${whose}`,
  );
}

/**
 * @param {App} app
 * @returns {Child[]}
 */
export function answerOf(app) {
  const { answer, findings } = app.profile.header;
  if (!answer || !app.showsWholeRecording) {
    const growth = findings?.find(({ kind }) => kind === GROWTH);
    const isApt = app.selection.isOfHeap && !app.isNarrowed;
    const warning = isApt && growth && el("p", "headline", growth.headline);
    return [meaningOfMemory(app), warning, chosenLines(app)];
  }
  const tables = [
    wordedTable(app, answer.entries, answer.entryFunctions),
    wordedTable(app, answer.lines),
  ];
  const base = `${answer.total}, of which these are shares. ${answer.leftOut}`;
  return [
    memoryInBrief(app),
    ...headlines(app, true),
    ...tables,
    answer.leftOut && tables.some(Boolean) && el("p", "muted detail base", base),
    ...headlines(app, false),
  ];
}
