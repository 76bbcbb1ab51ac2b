// The timeline's rows: their order, their heights and their names.

import { fitText } from "../widgets/dom.js";

export const LANE = 19;
const PROCESS = 28;
const PADDING = 4;
const MOST_STRETCH = 4;

/**
 * A process with its threads, or one thread.
 * @typedef {object} Row
 * @property {number} top
 * @property {number} height
 * @property {number[]} threads
 * @property {ProcessEntry} [process]
 * @property {string} name
 * @property {number} ownFrom where its name stops being that of other rows
 */

/**
 * Names in a pool differ only in a number, anywhere in them.
 * @param {Row[]} rows
 */
function findOwnParts(rows) {
  const names = [...new Set(rows.map(({ name }) => name))].sort();
  /** @type {(name: string, other?: string) => number} */
  const shared = (name, other = "") => {
    let length = 0;
    while (length < name.length && name[length] === other[length]) length++;
    while (length > 0 && /[\d_\-\ud800-\udbff]/.test(name[length - 1])) length--;
    return length;
  };
  const starts = new Map(
    names.map((name, i) => [
      name,
      Math.max(shared(name, names[i - 1]), shared(name, names[i + 1])),
    ]),
  );
  for (const row of rows) row.ownFrom = starts.get(row.name) ?? 0;
}

/**
 * @param {import("../data/profile.js").Profile} profile
 * @param {number[]} shown threads
 * @returns {Row[]} which stackRows() has yet to place
 */
export function listRows({ samples, processes }, shown) {
  const isBusy = samples.states.map(({ activity }) => activity !== "waiting");
  /** @type {Map<number | null, { index: number, rank: number }[]>} */
  const byProcess = new Map();
  for (const index of shown) {
    const { first, end, process, isMain, isIdle } = samples.threads[index];
    const works = !isIdle && samples.state.subarray(first, end).some((state) => isBusy[state]);
    if (!byProcess.has(process)) byProcess.set(process, []);
    byProcess.get(process)?.push({ index, rank: isMain ? 0 : 2 - Number(works) });
  }
  /** @type {Row[]} */
  const rows = [];
  const unplaced = { top: 0, height: 0, ownFrom: 0 };
  for (const [owner, members] of byProcess) {
    const threads = members.sort((a, b) => a.rank - b.rank).map(({ index }) => index);
    const process = owner === null ? undefined : processes[owner];
    if (process && (process.memory.length > 0 || byProcess.size > 1))
      rows.push({ ...unplaced, threads, process, name: `Process ${process.pid || ""}` });
    // One that only has memory has no lane.
    for (const thread of threads.filter((each) => samples.threads[each].size > 0))
      rows.push({ ...unplaced, threads: [thread], name: samples.threads[thread].distinctLabel });
  }
  findOwnParts(rows);
  return rows;
}

/**
 * Gives each row its top and height. They grow to fill `room`.
 * @param {Row[]} rows
 * @param {number} room
 * @returns {number} the height of all
 */
export function stackRows(rows, room) {
  const leastOf = (/** @type {Row} */ { process }) => (process ? PROCESS : LANE);
  const least = rows.reduce((sum, row) => sum + leastOf(row), 0);
  const stretch = Math.min(Math.max((room - PADDING) / least, 1), MOST_STRETCH);
  let top = 0;
  for (const row of rows) {
    row.top = top;
    top += row.height = Math.floor(leastOf(row) * stretch);
  }
  return top + PADDING;
}

/**
 * As much of a row's name as fits, with the part that tells it from the others.
 * @param {CanvasRenderingContext2D} context
 * @param {Row} row
 * @param {number} room
 */
export function fitName(context, { name, ownFrom }, room) {
  const widthOf = (/** @type {string} */ text) => context.measureText(text).width;
  if (widthOf(name) <= room) return name;
  const own = name.slice(ownFrom);
  const head = fitText(context, name.slice(0, ownFrom), Math.max(room - widthOf(own), room / 2));
  return head + fitText(context, own, room - widthOf(head));
}
