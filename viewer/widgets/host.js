// What depends on where the page is shown. In a frame, as in a notebook, it is a guest: the
// history, the focus and the scroll position belong to the page around it.

const isGuest = window.parent !== window;

/** The same limit as in style/small.css. */
export const isShort = matchMedia("(max-height: 560px)");

/** @param {HTMLElement} element */
export function giveFocus(element) {
  if (!isGuest || document.hasFocus()) element.focus({ preventScroll: true });
}

/** The URL's fragment, and with it the steps that the Back button undoes. */
export class Address {
  /** What the newest step adjusts, for as long as more of the same may join it. */
  #adjusting = "";

  /** @param {() => void} announce called when the user goes to another step */
  constructor(announce) {
    addEventListener("focusout", () => (this.#adjusting = ""));
    addEventListener("hashchange", () => {
      this.#adjusting = "";
      announce();
    });
  }

  read() {
    return location.hash;
  }

  /**
   * @param {string} fragment
   * @param {string} adjusting a run of writes with the same, other than "", is one step
   */
  write(fragment, adjusting) {
    if (isGuest || fragment === (location.hash || "#")) return;
    const joins = adjusting !== "" && adjusting === this.#adjusting;
    try {
      history[joins ? "replaceState" : "pushState"](null, "", fragment);
      this.#adjusting = adjusting;
    } catch {
      // A sandbox has no history, and Safari rations it. The view must change anyway.
    }
  }
}
