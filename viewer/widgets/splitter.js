import { el } from "./dom.js";

const KEY_STEP = 40;

/**
 * An edge below an element, which the pointer or the arrow keys move.
 * @param {string} label
 * @param {HTMLElement} above
 * @param {(height: number) => void} resize
 */
export function splitter(label, above, resize) {
  const attributes = { class: "splitter", role: "separator", tabindex: 0, title: label };
  const element = el("div", attributes);
  let origin = 0; // where the pointer would be at a height of zero
  element.addEventListener("pointerdown", (event) => {
    origin = event.clientY - above.clientHeight;
    element.setPointerCapture(event.pointerId);
  });
  element.addEventListener("pointermove", (event) => {
    if (element.hasPointerCapture(event.pointerId)) resize(event.clientY - origin);
  });
  element.addEventListener("keydown", (event) => {
    const step = { ArrowUp: -KEY_STEP, ArrowDown: KEY_STEP }[event.key];
    if (!step) return;
    event.preventDefault();
    resize(above.clientHeight + step);
  });
  return element;
}
