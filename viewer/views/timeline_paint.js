// Draws the timeline's axis, thread lanes and memory curves.

import { ACTIVITIES, spellMoment } from "../data/words.js";

/**
 * @typedef {CanvasRenderingContext2D} Context
 * @typedef {import("../widgets/theme.js").Theme} Theme
 * @typedef {{ x: number, y: number, width: number, height: number }} Area
 */

/**
 * @param {Context} context
 * @param {Theme} theme
 * @param {Area} area
 * @param {[number, number]} range
 */
export function paintAxis(context, theme, { x, width, height }, [from, to]) {
  const least = Math.max(((to - from) * 90) / width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
  context.font = `11px ${theme.fontFamily}`;
  for (
    let tick = Math.ceil(from / gap), last = tick + 100;
    tick * gap < to && tick < last;
    tick++
  ) {
    const left = Math.round(x + ((tick * gap - from) / (to - from)) * width);
    const label = spellMoment(tick * gap, gap);
    context.fillStyle = theme.colour("border");
    context.fillRect(left, 3, 1, height - 3);
    context.fillStyle = theme.colour("muted");
    const fits = left + 5 + context.measureText(label).width < x + width;
    if (fits) context.fillText(label, left + 5, height / 2);
  }
}

/**
 * Each slice is a stack of its activities, so that a brief one still shows.
 * @param {Context} context
 * @param {Theme} theme
 * @param {Area} area
 * @param {Float32Array} shares from Lanes.activities
 */
export function paintLane(context, theme, { x, y, width, height }, shares) {
  const slices = shares.length / ACTIVITIES.length;
  const used = new Float32Array(slices);
  const edge = (/** @type {number} */ slice) => x + Math.round((slice * width) / slices);
  ACTIVITIES.forEach((activity, index) => {
    context.fillStyle = theme.colour(activity);
    for (let slice = 0; slice < slices; slice++) {
      const share = Math.min(shares[slice * ACTIVITIES.length + index], 1 - used[slice]);
      if (share <= 0) continue;
      used[slice] += share;
      const top = y + height * (1 - used[slice]);
      context.fillRect(edge(slice), top, edge(slice + 1) - edge(slice), height * share);
    }
  });
}

/**
 * From zero up to the process's peak.
 * @param {Context} context
 * @param {Theme} theme
 * @param {Area} area
 * @param {[number, number]} range
 * @param {ProcessEntry} process
 */
export function paintMemory(context, theme, { x, y, width, height }, [from, to], process) {
  const points = process.memory.map(([time, bytes]) => [
    x + ((time - from) / (to - from)) * width,
    y + height - (height - 1) * (bytes / (process.peakBytes || 1)),
  ]);
  if (points.length === 0) return;
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  context.beginPath();
  // A reading stands until the next.
  points.forEach(([left, top], i) => {
    context.lineTo(left, top);
    context.lineTo(points[i + 1]?.[0] ?? left, top);
  });
  context.strokeStyle = theme.colour("memory");
  context.lineWidth = 1.25;
  context.stroke();
  context.lineTo(points[points.length - 1][0], y + height);
  context.lineTo(points[0][0], y + height);
  context.globalAlpha = 0.14;
  context.fillStyle = theme.colour("memory");
  context.fill();
  context.restore();
}
