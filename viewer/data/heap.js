// The modes of memory, from what src/present/page/heap_grid.h describes. An account is one stack of
// one thread, and a moment is the number of rows that came before it.

const [GAINED, LOST, ALLOCATED, TOUCHED] = [0, 1, 2, 3];

/**
 * @typedef {import("./samples.js").SampleFilter} SampleFilter
 * @typedef {{ rows: number, time: number }} Moment
 * @typedef {{ time: number, alive: number, all: number }} Level `all` is with the markers
 */

/** @type {Unit} */
export const BYTES = { notation: "bytes", scale: 1, noun: "", isSampleCount: false };

export class Heap {
  /**
   * @param {HeapEntry} entry
   * @param {Header} header
   * @param {Record<string, Column>} columns
   */
  constructor(entry, { fromNs, toNs }, columns) {
    this.entry = entry;
    this.columns = columns;
    this.modes = Object.keys(entry.quality);
    this.hasBlocks = this.modes.includes("held");
    this.step = entry.stepNs;
    this.from = fromNs ?? null;
    this.to = toNs ?? Infinity;
    this.lastTime = Math.max(((columns.stepNumber.at(-1) ?? 0) - 1) * this.step, 0);
  }

  /**
   * How many of the listed steps come before a time between two steps.
   * @param {number} time
   */
  #stepsBefore(time) {
    const last = Math.floor(time / this.step);
    return this.columns.stepNumber.findLastIndex((number) => number <= last) + 1;
  }

  /** @param {number} time */
  #rowsBefore(time) {
    return this.columns.stepEnd[this.#stepsBefore(time) - 1] ?? 0;
  }

  /**
   * @param {SampleFilter["range"]} range
   * @returns {Moment}
   */
  peak(range) {
    const { stepPeak, stepPeakNs, stepPeakBytes, stepStartsAtPeak, stepEndsAtPeak } = this.columns;
    const { stepNumber, stepEnd, stepEndBytes } = this.columns;
    const [from, to] = range ?? [0, Infinity];
    const start = Math.max(from, this.from ?? 0);
    const first = this.#stepsBefore(from);
    let best = { rows: 0, time: start, bytes: -1 };
    // Where a step has no changes, what the one before it left stays alive.
    const isQuiet = stepNumber[first] !== Math.floor(start / this.step) + 1;
    let isLevel = first > 0 && isQuiet;
    if (isLevel) best = { rows: stepEnd[first - 1], time: start, bytes: stepEndBytes[first - 1] };
    for (let i = first, end = this.#stepsBefore(to); i < end; i++) {
      const bytes = stepPeakBytes[i];
      const goesOn = isLevel && bytes === best.bytes && stepStartsAtPeak[i] === 1;
      isLevel = bytes > best.bytes || goesOn;
      if (isLevel) best = { rows: stepPeak[i], time: Math.max(stepPeakNs[i], start), bytes };
      isLevel &&= stepEndsAtPeak[i] === 1;
    }
    return best;
  }

  /**
   * @param {SampleFilter} filter
   * @returns {Moment | undefined} in a mode that has one
   */
  momentOf({ mode, range, at }) {
    if (mode === "peak") return this.peak(range);
    if (mode !== "held") return undefined;
    const { held, heldNs, lastNs } = this.entry;
    const to = at ?? range?.[1] ?? Infinity;
    if (to > lastNs || to >= this.to) return { rows: held, time: heldNs ?? 0 };
    return { rows: this.#rowsBefore(to), time: to };
  }

  /**
   * @param {SampleFilter} filter its threads are not looked at
   * @returns {Float64Array} bytes by account
   */
  weigh(filter) {
    const { mode, range } = filter;
    const { rowAccount, rowKind, rowBorn, rowBytes, accountThread } = this.columns;
    const moment = this.momentOf(filter);
    const [from, to] = range ?? [0, Infinity];
    const [first, end] = moment ? [0, moment.rows] : [this.#rowsBefore(from), this.#rowsBefore(to)];
    const hasStart = mode === "held" && (range !== null || this.from !== null);
    const oldest = hasStart ? Math.floor(from / this.step) + 1 : 0;
    const signs = [0, 0, 0, 0];
    if (moment) [signs[GAINED], signs[LOST]] = [1, -1];
    else signs[mode === "growth" ? TOUCHED : ALLOCATED] = 1;
    const sums = new Float64Array(accountThread.length);
    for (let row = first; row < end; row++) {
      if (rowBorn[row] >= oldest) sums[rowAccount[row]] += signs[rowKind[row]] * rowBytes[row];
    }
    return sums;
  }

  /**
   * The bytes at each moment. Without blocks, they are those that have been touched so far.
   * @param {number[]} threads none for all
   * @returns {Level[]} in order of time; each stands until the next
   */
  curve(threads) {
    const { rowAccount, rowKind, rowBytes, accountThread, accountIsMarker } = this.columns;
    const { stepNumber, stepPeak, stepPeakNs, stepEnd } = this.columns;
    const chosen = new Set(threads);
    const signs = this.hasBlocks ? [1, -1, 0, 0] : [0, 0, 0, 1];
    /** @type {Level[]} */
    const levels = [];
    let [row, alive, all] = [0, 0, 0];
    /** @type {(end: number, time: number) => void} */
    const advance = (end, time) => {
      for (; row < end; row++) {
        const account = rowAccount[row];
        if (chosen.size > 0 && !chosen.has(accountThread[account])) continue;
        const bytes = signs[rowKind[row]] * rowBytes[row];
        all += bytes;
        if (!accountIsMarker[account]) alive += bytes;
      }
      levels.push({ time, alive, all });
    };
    stepNumber.forEach((number, i) => {
      const end = number * this.step;
      if (number > 0) advance(stepPeak[i], Math.max(stepPeakNs[i], end - this.step));
      advance(stepEnd[i], end);
    });
    return levels;
  }
}
