/**
 * The first click of a double click often moves something else under the pointer. The second
 * counts only if it meets the same table, or a button with the same words.
 */
export function ignoreStraySecondClicks() {
  /** @type {Element | string | null} */
  let first = null;
  /** @param {MouseEvent} event */
  const check = (event) => {
    const target = /** @type {Element} */ (event.target);
    const control = target.closest("button")?.textContent ?? target.closest("[role=grid]");
    if (event.detail < 2) first = control;
    else if (control === null || control !== first) event.stopPropagation();
  };
  addEventListener("click", check, { capture: true });
}
