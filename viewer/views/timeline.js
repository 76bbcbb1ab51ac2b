// What each thread did when. Dragging chooses a range, and a click on a name chooses threads.

import { threadsInSight } from "../data/filter.js";
import { Memo } from "../data/memo.js";
import {
  ACTIVITIES,
  ACTIVITY_NAMES,
  printable,
  spellBytes,
  spellDuration,
  spellMoment,
  spellShare,
} from "../data/words.js";
import { button, el, icon, legendEntry, prepareCanvas, swatch } from "../widgets/dom.js";
import { giveFocus, isShort } from "../widgets/host.js";
import { splitter } from "../widgets/splitter.js";
import { figures, hideTooltip, showTooltip } from "../widgets/tooltip.js";
import { MemoryCurve } from "./memory_curve.js";
import { paintAxis, paintLane, paintMemory } from "./timeline_paint.js";
import { fitName, LANE, listRows, stackRows } from "./timeline_rows.js";

const AXIS = 20;
const MARGIN = 14;
const SLICE = 2;
const LEAST_BELOW = 140; // that a taller timeline leaves for the view

/** @typedef {import("./timeline_rows.js").Row} Row */

export class Timeline {
  #painted = new Memo();
  /** @type {Memo<Float32Array[]>} */
  #shares = new Memo();
  /** @type {number | null} where a drag began */
  #anchor = null;
  #isOnCurve = false;
  /** @type {Memo<Row[]>} */
  #listed = new Memo();
  #stacked = new Memo();
  /** @type {Row[]} */
  #rows = [];
  /** The height that the user has given the lanes, or 0. */
  #room = 0;

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    this.axis = el("canvas");
    this.canvas = el("canvas", "pinned");
    this.content = el("div", {}, this.canvas);
    this.scroller = el("div", { class: "lanes", tabindex: -1 }, this.content);
    this.brush = el("div", "brush");
    this.track = el("div", "track", this.brush);
    const label = "Timeline. Left and right move the range, plus and minus resize it.";
    const attributes = { class: "timeline-body", tabindex: 0, role: "group", "aria-label": label };
    this.curve = app.profile.heap && new MemoryCurve(app, app.profile.heap);
    this.body = el("div", attributes, this.axis, this.curve?.element, this.scroller, this.track);

    const toggle = () => app.update({ timeline: this.#isOpen ? "closed" : "open" });
    this.toggle = button("disclosure", toggle, icon("M4 6l4 4 4-4"), "Timeline");
    this.hint = el("span", "muted hint");
    this.zoomIn = button("link", () => app.update({ window: app.state.range }), "Zoom to range");
    this.zoomOut = button("link", () => app.update({ window: null }), "Zoom out");
    this.legend = this.#legend();
    const controls = [this.toggle, this.hint, this.zoomIn, this.zoomOut, this.legend];
    this.edge = splitter("Drag to resize the timeline", this.scroller, (height) =>
      this.#resize(height),
    );
    this.element = el("section", "timeline", el("div", "bar", ...controls), this.body, this.edge);
    this.#listen();
  }

  #legend() {
    const { samples, processes } = this.app.profile;
    const shown = samples.states.filter((_, state) => this.app.lanes.isShown[state]);
    const present = ACTIVITIES.filter((each) => shown.some(({ activity }) => activity === each));
    return el(
      "span",
      "legend",
      ...present.map((each) => legendEntry(each, ACTIVITY_NAMES[each])),
      processes.some(({ memory }) => memory.length) && legendEntry("memory", "Memory"),
    );
  }

  #listen() {
    const { body } = this;
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    for (const canvas of [this.axis, this.canvas, this.curve?.element]) {
      canvas?.addEventListener("pointerdown", (event) => this.#press(event));
    }
    this.canvas.addEventListener("click", (event) => this.#choose(event));
    body.addEventListener("pointermove", (event) => this.#move(event));
    body.addEventListener("pointerup", (event) => this.#release(event));
    body.addEventListener("pointercancel", () => (this.#anchor = null));
    body.addEventListener("pointerleave", hideTooltip);
    body.addEventListener("keydown", (event) => this.#key(event));
  }

  get #isOpen() {
    const { state, selection } = this.app;
    return state.timeline ? state.timeline === "open" : !isShort.matches || selection.isOfHeap;
  }

  /** @param {number} height */
  #resize(height) {
    const { top } = this.scroller.getBoundingClientRect();
    this.#room = Math.max(height, 2 * LANE);
    this.scroller.style.maxHeight = `min(${this.#room}px, 100dvh - ${top + LEAST_BELOW}px)`;
    this.#room = Math.min(this.#room, innerHeight - top - LEAST_BELOW);
    this.draw();
  }

  get #advice() {
    const click = ", or click the curve to see what was alive";
    return `Drag to choose a range${this.app.profile.heap?.hasBlocks ? click : ""}`;
  }

  get #window() {
    return this.app.state.window ?? this.app.profile.span;
  }

  get #track() {
    const all = this.scroller.clientWidth;
    const x = Math.min(210, Math.round(all / 4));
    return { x, width: Math.max(all - x - MARGIN, 1) };
  }

  /** @param {MouseEvent} event */
  #offset(event) {
    return event.clientX - this.body.getBoundingClientRect().left - this.#track.x;
  }

  /** @param {number} offset */
  #timeAt(offset) {
    const [from, to] = this.#window;
    return from + (to - from) * Math.min(Math.max(offset / this.#track.width, 0), 1);
  }

  /**
   * @param {number[]} times
   * @returns {[number, number]} in whole steps, which makes the totals exact
   */
  #snap(...times) {
    const step = this.app.profile.stepIn(this.app.state.mode);
    const [from, to] = times.map((time) => Math.round(time / step) * step).sort((a, b) => a - b);
    return [from, Math.max(to, from + step)];
  }

  /** @param {MouseEvent} event */
  #rowAt(event) {
    const below = event.clientY - this.scroller.getBoundingClientRect().top;
    const y = below + this.scroller.scrollTop;
    return below < 0 ? undefined : this.#rows.find(({ top, height }) => y < top + height);
  }

  /** @param {PointerEvent} event */
  #press(event) {
    if (event.button !== 0 || this.#offset(event) < -4) return;
    this.#anchor = this.#offset(event);
    this.#isOnCurve = event.target === this.curve?.element;
    this.body.setPointerCapture(event.pointerId);
  }

  /** @param {MouseEvent} event */
  #choose(event) {
    const row = this.#offset(event) < -4 && this.#rowAt(event);
    if (row) this.app.toggleThreads(row.threads, event.ctrlKey || event.metaKey || event.shiftKey);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const offset = this.#offset(event);
    const row = this.#rowAt(event);
    this.body.style.cursor = offset < -4 ? "pointer" : "text";
    if (this.#anchor !== null) {
      const range = this.#snap(this.#timeAt(this.#anchor), this.#timeAt(offset));
      this.#showRange(range);
      showTooltip(event, [spellDuration(range[1] - range[0])]);
    } else if (event.target === this.curve?.element && offset >= 0) {
      showTooltip(event, this.curve.describe(this.#timeAt(offset)));
    } else if (row) {
      showTooltip(event, this.#describe(row, offset));
    } else {
      hideTooltip();
    }
  }

  /** @param {PointerEvent} event */
  #release(event) {
    const anchor = this.#anchor;
    if (anchor === null) return;
    this.#anchor = null;
    hideTooltip();
    const offset = this.#offset(event);
    const isDrag = Math.abs(offset - anchor) >= 3;
    const range = isDrag ? this.#snap(this.#timeAt(anchor), this.#timeAt(offset)) : null;
    const { profile, state, selection } = this.app;
    if (!this.#isOnCurve) this.app.update({ range, at: null });
    else if (!profile.heap?.hasBlocks) this.app.update({ range, mode: "growth" });
    else if (range) this.app.update({ range, mode: selection.isOfHeap ? state.mode : "held" });
    else this.app.update({ range, mode: "held", at: this.#timeAt(offset) });
  }

  /** @param {number} direction */
  #moveMoment(direction) {
    const { profile, selection } = this.app;
    if (!profile.heap?.hasBlocks) return;
    const [first, last] = this.#window;
    const from = this.app.state.at ?? (selection.moment ?? profile.heap.peak(null)).time;
    const at = from + direction * Math.max((last - first) / 50, profile.heap.step);
    const changes = { mode: "held", range: null, at: Math.min(Math.max(at, first), last) };
    this.app.update(changes, "adjustment");
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const [first, last] = this.#window;
    const [from, to] = this.app.state.range ?? [first, last];
    const length = to - from;
    const forward = Math.min(length / 2, last - to);
    const back = Math.min(length / 2, from - first);
    /** @type {Record<string, number[]>} */
    const ranges = {
      ArrowLeft: [from - back, to - back],
      ArrowRight: [from + forward, to + forward],
      "+": [from + length / 4, to - length / 4],
      "-": [from - back, to + forward],
    };
    const range = ranges[event.key === "=" ? "+" : event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (range) this.app.update({ range: this.#snap(...range) }, "adjustment");
    else if (event.key === ",") this.#moveMoment(-1);
    else if (event.key === ".") this.#moveMoment(1);
    else if (event.key === "Enter") this.app.update({ window: this.app.state.range });
    else if (event.key === "ArrowDown") this.scroller.scrollTop += LANE;
    else if (event.key === "ArrowUp") this.scroller.scrollTop -= LANE;
    else return;
    event.preventDefault();
  }

  /**
   * @param {Row} row
   * @param {number} offset
   */
  #describe({ threads, process, name }, offset) {
    const thread = this.app.profile.samples.threads[threads[0]];
    const title = el("div", "title", process ? name : this.app.profile.nameThread(thread.index));
    const detail = process ? printable(process.command) : thread.tid && `tid ${thread.tid}`;
    if (offset < 0) {
      const hint = el("div", "advice", "Click to see only this. Ctrl-click adds it.");
      return [title, el("div", "muted", detail), hint];
    }
    const time = this.#timeAt(offset);
    const slice = this.#timeAt(SLICE) - this.#timeAt(0);
    title.append(el("span", "muted", ` at ${spellMoment(time, slice)}`));
    if (!process) return [title, ...this.#describeMoment(thread.index, time, slice)];
    const hasEnded = time - slice > (process.memory.at(-1)?.[0] ?? 0);
    const bytes = hasEnded ? undefined : process.memory.findLast(([at]) => at <= time)?.[1];
    return [title, bytes !== undefined && figures([["Resident memory", spellBytes(bytes)]])];
  }

  /**
   * @param {number} thread
   * @param {number} time
   * @param {number} slice
   */
  #describeMoment(thread, time, slice) {
    const { profile, lanes, selection } = this.app;
    const shares = lanes.activities(thread, [time - slice / 2, time + slice / 2], 1);
    const rows = ACTIVITIES.map((each, i) => [
      el("span", {}, swatch(each), ACTIVITY_NAMES[each]),
      spellShare(Math.min(shares[i], 1), 1),
    ]).filter((_, i) => shares[i] > 0);
    const sample = lanes.sampleAt(thread, time);
    if (sample < 0) return [rows.length ? figures(rows) : el("div", "muted", "No sample")];

    const { samples, columns, functions } = profile;
    const { tree } = selection;
    const path = tree.pathTo(tree.stackNode[samples.stack[sample]]).reverse();
    const frames = path.slice(0, 6).map((node) => {
      const { name, home } = functions[tree.fn[node]];
      const frame = tree.frame[node];
      const place = profile.place(columns.frameFile[frame], columns.frameLine[frame]);
      return el("div", "clipped", swatch(home.category), name, el("span", "muted", `  ${place}`));
    });
    const { wait } = samples.states[samples.state[sample]];
    const reason = wait && el("div", "muted", `Reason: ${wait}`);
    const rest = path.length > 6 && el("div", "muted", `and ${path.length - 6} more`);
    return [figures(rows), reason, el("div", "advice stack", ...frames, rest)];
  }

  /** @param {[number, number] | null} range */
  #showRange(range) {
    const [from, to] = this.#window;
    this.brush.hidden = !range;
    if (!range) return;
    const [left, right] = range.map((time) =>
      Math.min(Math.max((time - from) / (to - from), 0), 1),
    );
    this.brush.style.left = `${100 * left}%`;
    this.brush.style.width = `${100 * (right - left)}%`;
  }

  focus() {
    if (!this.#isOpen) this.app.update({ timeline: "open" });
    giveFocus(this.body);
  }

  #arrange() {
    const { state, profile } = this.app;
    const chosenIdle = state.threads.filter((thread) => profile.samples.threads[thread].isIdle);
    this.#rows = this.#listed.get([state.idle, String(chosenIdle)], () =>
      listRows(profile, threadsInSight(profile, state)),
    );
    this.#stacked.get([this.#rows, this.#room], () => {
      this.content.style.height = `${stackRows(this.#rows, this.#room)}px`;
    });
  }

  draw() {
    const { state, theme, selection, isInTimeOrder } = this.app;
    const isOpen = this.#isOpen;
    this.toggle.ariaExpanded = String(isOpen);
    this.body.hidden = this.edge.hidden = this.legend.hidden = !isOpen;
    this.hint.textContent = isOpen && !state.range ? this.#advice : "";
    this.zoomIn.hidden = !state.range || String(state.range) === String(state.window);
    this.zoomOut.hidden = !state.window;
    this.#arrange();
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    if (clientWidth === 0) return;
    const { x, width } = this.#track;
    Object.assign(this.track.style, { left: `${x}px`, width: `${width}px` });
    this.#showRange(state.range);
    this.curve?.draw(clientWidth, this.#track, this.#window);
    const inputs = [theme, clientWidth, clientHeight, scrollTop, devicePixelRatio];
    const chosen = isInTimeOrder ? selection.filter.threads : state.threads;
    this.#painted.get(
      [...inputs, this.#rows, this.#room, String(this.#window), String(chosen)],
      () => {
        const axis = prepareCanvas(this.axis, clientWidth, AXIS);
        paintAxis(axis, theme, { x, y: 0, width, height: AXIS }, this.#window);
        const context = prepareCanvas(this.canvas, clientWidth, clientHeight);
        for (const row of this.#rows) {
          const y = row.top - scrollTop;
          if (y + row.height > 0 && y < clientHeight) this.#paintRow(context, row, y, chosen);
        }
      },
    );
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Row} row
   * @param {number} y
   * @param {number[]} chosen threads
   */
  #paintRow(context, row, y, chosen) {
    const { threads, process, height } = row;
    const { theme, profile, lanes } = this.app;
    const area = { ...this.#track, y: y + 3, height: height - 3 };
    const isChosen = threads.some((thread) => chosen.includes(thread));
    context.globalAlpha = isChosen || chosen.length === 0 ? 1 : 0.3;
    const thread = profile.samples.threads[threads[0]];
    if (process) {
      paintMemory(context, theme, area, this.#window, process);
    } else {
      const known = this.#shares.get([String(this.#window), area.width], () => []);
      const slices = Math.ceil(area.width / SLICE);
      known[thread.index] ??= lanes.activities(thread.index, this.#window, slices);
      paintLane(context, theme, area, known[thread.index]);
    }

    const middle = area.y + area.height / 2 + 0.5;
    const note = process?.peakBytes ? spellBytes(process.peakBytes) : "";
    context.font = `11px ${theme.fontFamily}`;
    context.fillStyle = theme.colour("muted");
    const right = area.x - 10 - context.measureText(note).width;
    context.fillText(note, right, middle);
    context.font = `${process || isChosen ? 600 : 400} 12px ${theme.fontFamily}`;
    context.fillStyle = theme.colour(isChosen ? "accent" : "text");
    const left = process || !this.#rows[0].process ? MARGIN : MARGIN + 10;
    context.fillText(fitName(context, row, right - left - 4), left, middle);
    context.globalAlpha = 1;
  }
}
