import { judge, spellDifference, spellGrowth, VERDICT_NAMES } from "../data/change.js";
import { FlameTree } from "../data/flame_tree.js";
import { Memo } from "../data/memo.js";
import { CATEGORY_NAMES, spellCount, spellDuration, spellMoment } from "../data/words.js";
import {
  button,
  Choice,
  download,
  el,
  legendEntry,
  prepareCanvas,
  swatch,
} from "../widgets/dom.js";
import { giveFocus } from "../widgets/host.js";
import { figures, hideTooltip, showTooltip } from "../widgets/tooltip.js";
import { layOutByTime, layOutByWeight } from "./flame_layout.js";
import { outlineBox, paintBoxes, ROW, toSvg } from "./flame_paint.js";

/** @typedef {import("./flame_layout.js").Box} Box */

/** @param {import("../data/profile.js").Profile} profile */
function legendOf({ comparison, functions }) {
  if (comparison) {
    const rest = comparison.noise ? "Within noise" : "Same";
    return [
      legendEntry("grew", "Grew"),
      legendEntry("shrank", "Shrank"),
      legendEntry("marker", rest),
    ];
  }
  const present = new Set(functions.map(({ home }) => String(home.category)));
  return Object.entries(CATEGORY_NAMES)
    .filter(([category]) => category !== "marker" && present.has(category))
    .map(([category, name]) => legendEntry(category, name));
}

export class FlameView {
  /** @type {Memo<FlameTree>} */
  #tree = new Memo();
  /** @type {Memo<Box[][]>} */
  #layout = new Memo();
  #scrolled = new Memo();
  #painted = new Memo();
  /** @type {Box[][]} */
  #rows = [];
  /** @type {Box | undefined} under the pointer, or where the arrow keys have led */
  #cursor;

  /** @param {import("../app.js").App} app */
  constructor(app) {
    this.app = app;
    /** @type {[string, string][]} */
    const layouts = [
      ["down", "Top down"],
      ["inverted", "Inverted"],
    ];
    if (app.profile.hasTimes) layouts.push(["time", "Time order"]);
    this.layouts = new Choice("Layout", layouts, (layout) => app.chooseLayout(layout));
    /** @type {[string, string][]} */
    const sides = [
      ["before", "Before"],
      ["both", "Both"],
      ["after", "After"],
    ];
    this.widths = new Choice("Width of the boxes", sides, (width) => app.update({ width }));
    this.reset = button("link", () => app.update({ zoom: [] }), "Reset zoom");
    this.note = el("span", "muted hint");
    const bar = el(
      "div",
      "bar",
      this.layouts.element,
      app.profile.comparison && this.widths.element,
      this.reset,
      this.note,
      el("span", "legend", ...legendOf(app.profile)),
      button("link quiet", () => this.#save(), "Save SVG"),
    );

    this.canvas = el("canvas");
    this.overlay = el("canvas", "overlay");
    const label = "Flame graph. Arrow keys move, Enter zooms in and Backspace out.";
    const attributes = { class: "pinned", tabindex: 0, role: "application", "aria-label": label };
    this.surface = el("div", attributes, this.canvas, this.overlay);
    this.content = el("div", {}, this.surface);
    this.scroller = el("div", "flame", this.content);
    this.element = el("div", "view", bar, this.scroller);
    this.#listen();
  }

  #listen() {
    const { surface, scroller } = this;
    new ResizeObserver(() => scroller.clientWidth && this.draw()).observe(scroller);
    scroller.addEventListener("scroll", () => this.#paint());
    surface.addEventListener("pointermove", (event) => this.#point(this.#boxAt(event), event));
    surface.addEventListener("pointerleave", () => this.#point(undefined));
    surface.addEventListener("blur", () => this.#point(undefined));
    surface.addEventListener("click", (event) => this.#zoomTo(this.#boxAt(event)));
    surface.addEventListener("keydown", (event) => this.#key(event));
  }

  /** @param {MouseEvent} event */
  #boxAt({ clientX, clientY }) {
    const { left, top } = this.content.getBoundingClientRect();
    const x = clientX - left;
    const row = this.#rows[Math.floor((clientY - top) / ROW)];
    const boxes = row?.filter((box) => x >= box.x && x < box.x + box.width) ?? [];
    return boxes.find(({ hasMatch }) => hasMatch) ?? boxes.at(0);
  }

  /** @param {Box | undefined} box */
  #zoomTo(box) {
    const ends = box?.among ? [box.among[0], box.among[box.among.length - 1]] : [];
    const among = ends.map(({ fn }) => fn);
    if (box?.node) this.app.update({ zoom: box.node.path, among, fn: box.node.fn });
    if (!box?.times) return;
    const { step } = this.app.profile.samples;
    const [from, to] = [Math.floor(box.times[0] / step), Math.ceil(box.times[1] / step)];
    this.app.update({ range: box.fn === 0 ? null : [from * step, to * step], fn: box.fn });
  }

  /**
   * @param {Box} box
   * @param {string} key
   */
  #neighbour(box, key) {
    const row = this.#rows[box.depth];
    if (key === "ArrowLeft") return row[row.indexOf(box) - 1];
    if (key === "ArrowRight") return row[row.indexOf(box) + 1];
    /** @param {Box} other */
    const overlaps = (other) =>
      Math.min(other.x + other.width, box.x + box.width) - Math.max(other.x, box.x) > 0.01;
    return this.#rows[box.depth + (key === "ArrowDown" ? 1 : -1)]?.find(overlaps);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || this.#rows.length === 0) return;
    const top = () => this.#rows.find(([box]) => !box.isAbove)?.[0] ?? this.#rows[0][0];
    let box = this.#cursor ?? top();
    if (event.key.startsWith("Arrow")) {
      box = this.#neighbour(box, event.key) ?? box;
    } else if (event.key === "Enter" || event.key === "Backspace") {
      this.#zoomTo(event.key === "Enter" ? box : this.#rows[Math.max(top().depth - 1, 0)][0]);
      box = top();
    } else {
      return;
    }
    event.preventDefault();
    const { scroller } = this;
    const y = box.depth * ROW;
    scroller.scrollTop = Math.max(Math.min(scroller.scrollTop, y), y + ROW - scroller.clientHeight);
    const origin = this.content.getBoundingClientRect();
    this.#point(box, { clientX: origin.left + box.x, clientY: origin.top + y + ROW / 2 });
  }

  /**
   * @param {Box | undefined} box
   * @param {{ clientX: number, clientY: number }} [point]
   */
  #point(box, point) {
    this.#cursor = box;
    this.surface.style.cursor = box ? "pointer" : "";
    if (box && point) showTooltip(point, this.#describe(box));
    else hideTooltip();
    this.#paint();
  }

  /** @param {Box} box */
  #describe(box) {
    const { profile } = this.app;
    if (box.among) return this.#describeSmaller(box.among, box.hasMatch);
    const { name, home } = profile.functions[box.fn];
    const origin = [
      home.category !== "marker" && CATEGORY_NAMES[home.category],
      profile.placeOf(box.fn),
    ];
    return [
      el("div", "title", swatch(home.category), name),
      el("div", "muted", origin.filter(Boolean).join(" · ")),
      figures(this.#figuresOf(box)),
    ];
  }

  /**
   * @param {import("../data/flame_tree.js").FlameNode[]} calls
   * @param {boolean} [hasMatch]
   */
  #describeSmaller(calls, hasMatch) {
    const { profile, selection } = this.app;
    const spelling = selection.stackSpelling;
    const total = calls.reduce((sum, call) => sum + call.total, 0);
    return [
      el("div", "title", spellCount(calls.length, "smaller call")),
      el("div", "muted", `${hasMatch ? "The search has a match in here. " : ""}Click to see them.`),
      !profile.comparison && figures([["Total", spelling.amount(total), spelling.share(total)]]),
    ];
  }

  /** @param {Box} box */
  #figuresOf({ node, times = [0, 0] }) {
    const { app } = this;
    const { comparison } = app.profile;
    const spelling = app.selection.stackSpelling;
    if (!node) {
      const length = times[1] - times[0];
      return [
        ["From", spellMoment(times[0], length / 10)],
        ["For about", spellDuration(length)],
      ];
    }
    if (comparison) {
      const change = judge(comparison, node.before, node.total, node.squares);
      const earlier = spelling.with({ total: comparison.total.before });
      const later = spelling.with({ total: comparison.total.after });
      return [
        ["Before", earlier.amount(node.before), earlier.share(node.before)],
        ["After", later.amount(node.total), later.share(node.total)],
        [VERDICT_NAMES[change.verdict], spellDifference(spelling, change), spellGrowth(change)],
      ];
    }
    /** @type {(label: string, weight: number) => string[]} */
    const row = (label, weight) => [label, spelling.amount(weight), spelling.share(weight)];
    if (app.state.layout === "down") return [row("Total", node.total), row("Self", node.self)];
    return [row(node.parent?.fn === 0 ? "Self" : "On this path", node.total)];
  }

  #save() {
    const context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    download("flame-graph.svg", toSvg(this.app, context, this.#rows));
  }

  #note() {
    const { state, selection, profile, isInTimeOrder } = this.app;
    if (profile.header.isEstimate)
      return "An estimate: this profile has no stacks, so some of these paths may never have run.";
    if (state.layout !== "time") return "";
    if (!isInTimeOrder)
      return "Tasks overlap in time, so they have no order. Choose another mode, and no task.";
    if (profile.samples.threads.length < 2) return "";
    const name = profile.nameThread(selection.filter.threads[0]);
    return `${name}. Click a name in the timeline for another thread.`;
  }

  /** @param {number} width */
  #layOut(width) {
    const { app } = this;
    const { state, selection, matches } = app;
    if (state.layout === "time")
      return this.#layout.get(["time", selection, width], () => layOutByTime(app, width));
    const tree = this.#tree.get(
      [selection, state.layout, state.width],
      () => new FlameTree(selection, state.layout === "inverted", state.width),
    );
    const zoom = { top: tree.find(state.zoom), among: state.among };
    return this.#layout.get([tree, zoom.top, String(zoom.among), width, matches], () =>
      layOutByWeight(tree, zoom, width, matches),
    );
  }

  /** Brings the box that is zoomed to into the upper half. */
  #scrollToZoom() {
    const { scroller } = this;
    const y = this.#rows.findIndex(([box]) => !box.isAbove) * ROW;
    const below = y - scroller.scrollTop;
    if (below < 0 || below > scroller.clientHeight / 2) scroller.scrollTop = y - 3 * ROW;
  }

  focus() {
    giveFocus(this.surface);
  }

  draw() {
    const { state, selection } = this.app;
    this.layouts.show(state.layout);
    for (const each of this.layouts.buttons)
      each.hidden = each.value === "time" && selection.isOfHeap;
    this.widths.show(state.width);
    this.reset.hidden = state.zoom.length === 0 && state.among.length === 0;
    this.note.textContent = this.note.title = this.#note();
    const rows = this.#layOut(Math.max(this.content.clientWidth, 1));
    if (rows !== this.#rows) {
      this.#rows = rows;
      this.#cursor = undefined;
      hideTooltip();
      this.content.style.height = `${rows.length * ROW + this.scroller.clientHeight / 2}px`;
    }
    const place = [selection, state.layout, String(state.zoom), String(state.among)];
    this.#scrolled.get(place, () => this.#scrollToZoom());
    this.#paint();
  }

  #paint() {
    const { app } = this;
    const { theme, matches, state } = app;
    const { scrollTop, clientHeight } = this.scroller;
    const width = this.content.clientWidth;
    const first = Math.floor(scrollTop / ROW);
    const boxes = this.#rows.slice(first, first + Math.ceil(clientHeight / ROW) + 1).flat();
    /** @param {HTMLCanvasElement} canvas */
    const prepare = (canvas) => {
      const context = prepareCanvas(canvas, width, clientHeight);
      context.translate(0, -Math.round(scrollTop));
      return context;
    };
    const inputs = [this.#rows, theme, matches, scrollTop, clientHeight, devicePixelRatio];
    this.#painted.get(inputs, () => paintBoxes(app, prepare(this.canvas), boxes));

    const overlay = prepare(this.overlay);
    for (const box of boxes) {
      const isChosen = box.fn === state.fn && box.fn > 0 && box.width > 4;
      if (isChosen) outlineBox(overlay, box, theme.colour("accent"));
    }
    if (this.#cursor) outlineBox(overlay, this.#cursor, theme.colour("text"));
  }
}
