import { el, fill } from "./dom.js";

const GAP = 14;

export const tooltip = el("div", { class: "tooltip", role: "status", hidden: "" });

/**
 * @param {{ clientX: number, clientY: number }} point
 * @param {import("./dom.js").Child[]} content
 */
export function showTooltip({ clientX, clientY }, content) {
  fill(tooltip, content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const x = Math.min(clientX + GAP, innerWidth - width - GAP);
  const y = clientY + GAP + height > innerHeight ? clientY - GAP - height : clientY + GAP;
  tooltip.style.translate = `${Math.max(Math.round(x), 0)}px ${Math.max(Math.round(y), 0)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

/** @param {import("./dom.js").Child[][]} rows each a label and two figures */
export function figures(rows) {
  const cells = rows.flatMap(([label, first, second]) => [
    el("span", "muted", label),
    el("b", {}, first),
    el("span", {}, second),
  ]);
  return el("div", "figures", ...cells);
}
