// How boxes look, on the canvas and in a saved picture.

import { isChange, judge } from "../data/change.js";
import { lastPart, spellCount } from "../data/words.js";
import { fitText, svg } from "../widgets/dom.js";

export const ROW = 20;
const PADDING = 5;

/**
 * @typedef {import("./flame_layout.js").Box} Box
 * @typedef {import("../app.js").App} App
 */

/**
 * @param {App} app
 * @param {Box} box
 * @returns {[fill: string, ink: string]}
 */
function coloursOf({ theme, matches, profile }, { fn, node, isAbove, hasMatch }) {
  const muted = theme.colour("muted");
  const ink = theme.colour("ink");
  if (hasMatch) return [theme.colour("accent"), theme.colour("surface")];
  if (fn < 0) return [theme.colour("marker", 0.55), muted];
  if (matches?.[fn] === 0 || isAbove) return [theme.colour("marker", 0.6), muted];
  if (!profile.comparison || !node) return [theme.colourOf(profile.functions[fn].home), ink];
  const change = judge(profile.comparison, node.before, node.total, node.squares);
  if (!isChange(change)) return [theme.colour("marker", matches ? 0 : 0.3), ink];
  const size = Math.abs(node.total - node.before) / Math.max(node.total, node.before);
  return [theme.colour(change.verdict, Math.round(7 * (1 - Math.sqrt(size))) / 10), ink];
}

/**
 * @param {App} app
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 */
function labelOf({ profile }, context, { fn, width, among = [] }) {
  const room = width - 2 * PADDING;
  if (room < 16) return "";
  if (fn < 0) {
    const labels = [spellCount(among.length, "smaller call"), `+${spellCount(among.length)}`];
    return labels.find((label) => context.measureText(label).width <= room) ?? "";
  }
  const { name, home } = profile.functions[fn];
  if (context.measureText(name).width <= room) return name;
  // In native names, what follows a dot is the compiler's note, as in "gc_collect.constprop".
  const isDotted = home.category !== "native" && home.category !== "kernel";
  return fitText(context, isDotted || name.includes("::") ? lastPart(name) : name, room);
}

/**
 * @param {App} app
 * @param {CanvasRenderingContext2D} context
 * @param {Box[]} boxes
 */
export function paintBoxes(app, context, boxes) {
  context.font = `12px ${app.theme.fontFamily}`;
  // A hidden match is drawn wider than it is, over its neighbours.
  for (const box of [...boxes, ...boxes.filter(({ hasMatch }) => hasMatch)]) {
    const [fill, ink] = coloursOf(app, box);
    const x = Math.round(box.x);
    const y = box.depth * ROW;
    const width = Math.round(box.x + box.width) - x;
    context.fillStyle = fill;
    if (width < 8) {
      context.fillRect(x, y, width > 2 ? width - 1 : width, ROW - 1);
      continue;
    }
    context.beginPath();
    context.roundRect(x, y, width - 1, ROW - 1, 2.5);
    context.fill();

    const label = labelOf(app, context, box);
    if (!label) continue;
    context.fillStyle = ink;
    context.fillText(label, x + PADDING, y + ROW / 2);
    const used = PADDING + context.measureText(label).width + 8;
    const place = box.fn > 0 && width - used > 50 ? app.profile.placeOf(box.fn) : "";
    if (!place || used + context.measureText(place).width + PADDING > width) continue;
    context.globalAlpha = 0.6;
    context.fillText(place, x + used, y + ROW / 2);
    context.globalAlpha = 1;
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {string} colour
 */
export function outlineBox(context, { x, width, depth }, colour) {
  const left = Math.round(x);
  const inner = Math.max(Math.round(x + width) - left - 2.5, 1);
  context.strokeStyle = colour;
  context.lineWidth = 1.5;
  context.beginPath();
  context.roundRect(left + 0.75, depth * ROW + 0.75, inner, ROW - 2.5, 2);
  context.stroke();
}

/**
 * @param {App} app
 * @param {CanvasRenderingContext2D} context measures text
 * @param {Box[][]} rows
 */
export function toSvg(app, context, rows) {
  const size = { width: rows[0][0].width, height: rows.length * ROW };
  const font = { "font-family": app.theme.fontFamily, "font-size": 12 };
  const background = svg("rect", { ...size, fill: app.theme.colour("surface") });
  const picture = svg("svg", { ...size, ...font }, background);
  for (const box of rows.flat()) {
    const [fill, ink] = coloursOf(app, box);
    const [x, y] = [Math.round(box.x), box.depth * ROW];
    const width = Math.max(Math.round(box.x + box.width) - x - 1, 1);
    const name = box.fn < 0 ? "" : app.profile.functions[box.fn].name;
    const title =
      box.node && name ? `${name}: ${app.selection.stackSpelling.amount(box.node.total)}` : name;
    const shape = svg("rect", { x, y, width, height: ROW - 1, rx: 2, fill });
    const label = svg("text", { x: x + PADDING, y: y + 14, fill: ink }, labelOf(app, context, box));
    picture.append(svg("g", {}, svg("title", {}, title), shape, label));
  }
  return new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
}
