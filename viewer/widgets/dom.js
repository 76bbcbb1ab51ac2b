// Every element is made here, and strings only ever become text.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string | number | boolean>} attributes or only the class
 * @param {Child[]} children
 */
export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

/**
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, children) {
  const fragment = document.createDocumentFragment();
  for (const child of children) if (child) fragment.append(child);
  element.replaceChildren(fragment);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} path in a square of 16 */
export function icon(path) {
  const attributes = { viewBox: "0 0 16 16", class: "icon", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: path }));
}

/**
 * @param {string | Record<string, string | number | boolean>} attributes
 * @param {(event: MouseEvent) => void} action
 * @param {Child[]} children
 */
export function button(attributes, action, ...children) {
  const element = el("button", attributes, ...children);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} colour the name of a CSS variable */
export function swatch(colour) {
  return el("span", { class: "swatch", style: `background: var(--${colour})` });
}

/**
 * @param {string} colour
 * @param {string} label
 */
export function legendEntry(colour, label) {
  return el("span", "legend-entry", swatch(colour), label);
}

/**
 * @param {string} title
 * @param {Child[]} advice
 */
export function emptyState(title, ...advice) {
  return el("div", "empty", el("strong", {}, title), el("p", {}, ...advice));
}

/** Buttons of which one is pressed. */
export class Choice {
  /**
   * @param {string} label
   * @param {[value: string, text: string][]} options
   * @param {(value: string) => void} choose
   */
  constructor(label, options, choose) {
    this.buttons = options.map(([value, text]) => button({ value }, () => choose(value), text));
    const attributes = { class: "choice", role: "group", "aria-label": label };
    this.element = el("div", attributes, ...this.buttons);
  }

  /** @param {string} value */
  show(value) {
    for (const each of this.buttons) each.ariaPressed = String(each.value === value);
  }
}

/**
 * Sizes a canvas for the screen's pixels, and clears it.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  context.textBaseline = "middle";
  context.textRendering = "optimizeSpeed"; // no ligatures, which turn 0x10 into 0×10
  return context;
}

/**
 * As much of `text` as fits, in the context's font.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} room
 */
export function fitText(context, text, room) {
  const width = context.measureText(text).width;
  if (width <= room) return text;
  const characters = [...text.slice(0, Math.ceil((text.length * room) / width) + 1)];
  while (characters.pop() && characters.length > 1) {
    const shorter = `${characters.join("")}…`;
    if (context.measureText(shorter).width <= room) return shorter;
  }
  return "";
}

/**
 * @param {string} name
 * @param {Blob} content
 */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
