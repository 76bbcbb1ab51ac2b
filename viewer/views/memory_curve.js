// The timeline's curve of live memory, with its peak and the moment that the figures are of.

import { Memo } from "../data/memo.js";
import { spellBytes, spellDuration } from "../data/words.js";
import { el, prepareCanvas } from "../widgets/dom.js";
import { isShort } from "../widgets/host.js";
import { figures } from "../widgets/tooltip.js";

const HEADROOM = 15; // for the peak's label

/**
 * @typedef {import("../data/heap.js").Level} Level
 * @typedef {import("./timeline_paint.js").Area} Area
 */

/**
 * The most in each column of pixels, so that a brief peak still shows.
 * @param {Level[]} levels
 * @param {"alive" | "all"} part
 * @param {[number, number]} range
 * @param {number} width
 */
function columnsOf(levels, part, [from, to], width) {
  let next = 0;
  return Array.from({ length: width }, (_, x) => {
    const [left, right] = [x, x + 1].map((edge) => from + ((to - from) * edge) / width);
    while (levels[next]?.time <= left) next++;
    let most = levels[next - 1]?.[part] ?? 0;
    for (; levels[next]?.time < right; next++) most = Math.max(most, levels[next][part]);
    return most;
  });
}

export class MemoryCurve {
  /** @type {Memo<Level[]>} */
  #known = new Memo();
  #painted = new Memo();

  /**
   * @param {import("../app.js").App} app
   * @param {import("../data/heap.js").Heap} heap
   */
  constructor(app, heap) {
    this.app = app;
    this.heap = heap;
    this.title = heap.hasBlocks ? "Live memory" : "Memory touched";
    this.element = el("canvas", { class: "curve", role: "img", "aria-label": this.title });
  }

  get #levels() {
    const { threads } = this.app.state;
    return this.#known.get([String(threads)], () => this.heap.curve(threads));
  }

  /** @param {number} time */
  describe(time) {
    const { alive = 0, all = 0 } = this.#levels.findLast((level) => level.time <= time) ?? {};
    const rows = [[this.heap.hasBlocks ? "Alive" : "Touched so far", spellBytes(alive)]];
    if (all > alive) rows.push(["Resident besides", spellBytes(all - alive)]);
    const advice = "Click to see what was alive then. Drag to see what a range left behind.";
    return [
      el("div", "title", this.title, el("span", "muted", ` at ${spellDuration(time)}`)),
      figures(rows),
      this.heap.hasBlocks && el("div", "advice", advice),
    ];
  }

  /**
   * @param {number} all the width of the timeline
   * @param {{ x: number, width: number }} track
   * @param {[number, number]} range
   */
  draw(all, track, range) {
    const { theme, selection } = this.app;
    const height = isShort.matches ? 48 : 72;
    const moment = selection.moment?.time;
    const inputs = [this.#levels, theme, all, height, String(range), moment, devicePixelRatio];
    this.#painted.get(inputs, () => {
      const context = prepareCanvas(this.element, all, height);
      const area = { ...track, y: HEADROOM, height: height - HEADROOM - 2 };
      /** @param {number} time */
      const xOf = (time) => track.x + ((time - range[0]) / (range[1] - range[0])) * track.width;
      context.font = `600 12px ${theme.fontFamily}`;
      context.fillStyle = theme.colour("text");
      context.fillText(this.title, 14, area.y + area.height / 2);
      context.save();
      context.beginPath();
      context.rect(track.x, 0, all - track.x, height);
      context.clip();
      this.#paintLevels(context, area, range);
      if (this.heap.hasBlocks) this.#markPeak(context, area, xOf);
      context.fillStyle = theme.colour("accent");
      if (moment !== undefined) context.fillRect(xOf(moment) - 1, area.y, 2, height);
      context.restore();
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Area} area
   * @param {[number, number]} range
   */
  #paintLevels(context, { x, y, width, height }, range) {
    const most = this.#levels.reduce((high, { all }) => Math.max(high, all), 1);
    context.fillStyle = this.app.theme.colour("memory");
    for (const part of /** @type {const} */ (["all", "alive"])) {
      context.globalAlpha = part === "all" ? 0.15 : 0.45;
      context.beginPath();
      columnsOf(this.#levels, part, range, width).forEach((bytes, i) =>
        context.rect(x + i, y + height, 1, (-height * bytes) / most),
      );
      context.fill();
    }
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Area} area
   * @param {(time: number) => number} xOf
   */
  #markPeak(context, { x, width }, xOf) {
    const { theme, state, selection } = this.app;
    const { time } = this.heap.peak(null);
    const bytes = this.heap.weigh({ ...selection.filter, mode: "peak", range: null });
    const all = bytes.reduce((sum, each) => sum + Math.max(each, 0), 0);
    const size = state.threads.length > 0 ? "of all threads" : spellBytes(all);
    const label = `Peak ${size} at ${spellDuration(time)}`;
    const left = xOf(time);
    if (left < x || left > x + width) return;
    context.font = `11px ${theme.fontFamily}`;
    context.fillStyle = theme.colour("text");
    context.fill(new Path2D(`M${left - 4} 6h8l-4 7z`));
    const room = context.measureText(label).width + 8;
    context.fillText(label, left + room < x + width ? left + 8 : left - room, 8);
  }
}
