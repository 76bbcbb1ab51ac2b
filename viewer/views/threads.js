// The tables of threads and of tasks. A click on a row filters everything else.

import { setsIdleAside, threadsInSight } from "../data/filter.js";
import { Memo } from "../data/memo.js";
import { ACTIVITIES, ACTIVITY_NAMES, printable } from "../data/words.js";
import { activityBar } from "../widgets/activity_bar.js";
import { el } from "../widgets/dom.js";
import { costColumn, Table, textColumn } from "../widgets/table.js";

/**
 * @typedef {import("../app.js").App} App
 * @typedef {{ key: number, total: number, byActivity: number[], hottest: number }} Row
 * @typedef {import("../widgets/table.js").TableColumn<Row>} RowColumn
 */

/**
 * @param {App} app
 * @param {import("../data/samples.js").SampleFilter} filter
 * @param {(sample: number, thread: number) => number} keyOf
 * @returns {Row[]} largest first
 */
function sumBy({ profile, selection, lanes }, filter, keyOf) {
  const { samples } = profile;
  const { fn, stackNode } = selection.tree;
  /** @type {Map<number, { byActivity: number[], selves: Map<number, number> }>} */
  const sums = new Map();
  samples.forEach(filter, (sample, weight, _, thread) => {
    const key = keyOf(sample, thread);
    let sum = sums.get(key);
    if (!sum) sums.set(key, (sum = { byActivity: ACTIVITIES.map(() => 0), selves: new Map() }));
    sum.byActivity[lanes.activityOf[samples.state[sample]]] += weight;
    const innermost = fn[stackNode[samples.stack[sample]]];
    sum.selves.set(innermost, (sum.selves.get(innermost) ?? 0) + weight);
  });
  const rows = [...sums].map(([key, { byActivity, selves }]) => ({
    key,
    byActivity,
    total: byActivity.reduce((a, b) => a + b),
    hottest: [...selves].reduce((a, b) => (b[1] > a[1] ? b : a))[0],
  }));
  return rows.sort((a, b) => b.total - a.total);
}

/**
 * The search goes by the first of `names`, and by the hottest function.
 * @param {App} app
 * @param {Row[]} rows
 * @param {RowColumn[]} names
 * @param {boolean} isOfTasks
 * @returns {import("../widgets/table.js").TableContent<Row>}
 */
function contentOf(app, rows, names, isOfTasks) {
  const { functions } = app.profile;
  const total = rows.reduce((sum, row) => sum + row.total, 0);
  const spelling = app.selection.spelling.with({ total, isOfTasks });
  const present = ACTIVITIES.map((_, i) => i).filter((i) => rows.some((row) => row.byActivity[i]));
  /** @type {RowColumn[]} */
  const activities = present.map((i) => ({
    title: ACTIVITY_NAMES[ACTIVITIES[i]],
    width: isOfTasks ? "104px" : "92px",
    value: (row) => row.byActivity[i],
    cell: ({ byActivity }) => [byActivity[i] !== 0 && spelling.number(byActivity[i])],
  }));
  activities.unshift({
    title: "States",
    isText: true,
    width: "minmax(90px, 180px)",
    value: (row) => row.byActivity[0] / row.total,
    cell: (row) => [activityBar(row.byActivity)],
  });
  /** @type {RowColumn[]} */
  const columns = [
    costColumn(spelling, "Total", (row) => row.total),
    ...names,
    ...(present.length > 1 ? activities : []),
    textColumn("Mostly in", (row) => (row.hottest ? functions[row.hottest].name : ""), {
      colour: (row) => functions[row.hottest].home.category,
    }),
  ];
  const part = app.state.search.toLowerCase();
  /** @param {Row} row */
  const fits = (row) =>
    app.matches?.[row.hottest] || String(names[0].value(row)).toLowerCase().includes(part);
  const empty =
    rows.length > 0 ? "Nothing matches the search." : "None has samples in this mode and time.";
  return { rows: rows.filter(fits), columns, empty };
}

export class ThreadsView {
  /** @type {Memo<import("../widgets/table.js").TableContent<Row>>} */
  #content = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Table<Row>} */
    this.table = new Table(app, "Threads", {
      isChosen: ({ key }) => app.state.threads.includes(key),
      open: ({ key }, event) =>
        app.toggleThreads([key], event.ctrlKey || event.metaKey || event.shiftKey),
    });
    const hint = "Click a thread to see only it in the other views. Ctrl-click adds one.";
    this.element = el("div", "view", el("div", "bar muted", hint), this.table.element);
  }

  focus() {
    this.table.focus();
  }

  draw() {
    const { app } = this;
    const { state, profile } = app;
    const { samples, processes } = profile;
    const threads = setsIdleAside(profile, state) ? threadsInSight(profile, state) : [];
    const filter = { ...app.selection.filter, threads };
    const inputs = [JSON.stringify(filter), state.fold, state.search, app.matches];
    const content = this.#content.get(inputs, () => {
      const rows = sumBy(app, filter, (_, thread) => thread);
      /** @param {Row} row */
      const processOf = ({ key }) => {
        const process = processes[samples.threads[key].process ?? -1];
        return process ? `${process.pid} ${printable(process.command)}` : "";
      };
      /** @type {RowColumn[]} */
      const names = [
        textColumn("Thread", ({ key }) => samples.threads[key].label, { keepsEnd: true }),
        textColumn("Id", ({ key }) => samples.threads[key].tid, { isMuted: true, width: "84px" }),
      ];
      if (processes.length > 1) names.push(textColumn("Process", processOf, { isMuted: true }));
      return contentOf(app, rows, names, filter.ofTasks);
    });
    this.table.show(content);
  }
}

export class TasksView {
  /** @type {Memo<import("../widgets/table.js").TableContent<Row>>} */
  #content = new Memo();

  /** @param {App} app */
  constructor(app) {
    this.app = app;
    /** @type {Table<Row>} */
    this.table = new Table(app, "Tasks", {
      isChosen: ({ key }) => key === app.state.task,
      open: ({ key }) => app.update({ task: key === app.state.task ? 0 : key }),
    });
    const hint = "Click a task to see only it in the other views.";
    this.element = el("div", "view", el("div", "bar muted", hint), this.table.element);
  }

  focus() {
    this.table.focus();
  }

  draw() {
    const { app } = this;
    const { mode, range, threads, fold, search } = app.state;
    const { samples, tasks, taskMode } = app.profile;
    // Tasks have their own time where it was recorded, and otherwise what their threads gave them.
    const filter = { mode, range, at: null, threads, task: 0, ofTasks: taskMode !== undefined };
    const content = this.#content.get([JSON.stringify(filter), fold, search, app.matches], () => {
      const rows = sumBy(app, filter, (sample) => samples.task[sample]).filter(({ key }) => key);
      /** @type {RowColumn} */
      const name = textColumn("Task", ({ key }) => tasks[key] || "[unnamed]", { keepsEnd: true });
      return contentOf(app, rows, [name], filter.ofTasks);
    });
    this.table.show(content);
  }
}
