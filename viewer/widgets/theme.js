// The style sheet holds the colours. Canvases get them from here.

const SHADES = [0, 0.08, 0.16, 0.24];

export const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** @param {string} colour such as "#e69f00" */
function channels(colour) {
  return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

export class Theme {
  /** @param {string} name "light" or "dark" */
  constructor(name) {
    document.documentElement.dataset.theme = name;
    this.name = name;
    this.style = getComputedStyle(document.body);
    this.fontFamily = this.style.fontFamily;
    /** @type {Map<string, string>} */
    this.known = new Map();
  }

  /**
   * @param {string} name of a CSS variable
   * @param {number} [share] of `other` to mix in
   * @param {string} [other]
   */
  colour(name, share = 0, other = "surface") {
    const key = `${name} ${share} ${other}`;
    let colour = this.known.get(key);
    if (!colour) {
      const [from, to] = [name, other].map((each) =>
        channels(this.style.getPropertyValue(`--${each}`).trim()),
      );
      colour = `rgb(${from.map((value, i) => Math.round(value + share * (to[i] - value))).join()})`;
      this.known.set(key, colour);
    }
    return colour;
  }

  /**
   * The hue tells the category, and the shade tells neighbouring files apart.
   * @param {Home} home
   */
  colourOf(home) {
    return this.colour(home.category, SHADES[home.file % SHADES.length]);
  }
}
