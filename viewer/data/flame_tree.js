// The flame graph's tree of functions. A node finds its children only when it is wide enough to be
// drawn, so the work follows the size of the screen and not that of the profile.

export class FlameNode {
  total = 0;
  self = 0;
  before = 0; // the total in the earlier profile of a comparison
  beforeSelf = 0;
  squares = [0, 0]; // that go with `before` and `total`
  /**
   * Its nodes in the Tree. When inverted, pairs of a sample's node and the caller that comes next.
   * @type {number[]}
   */
  places = [];
  /** @type {FlameNode[] | null} */
  children = null;

  /**
   * @param {number} fn
   * @param {FlameNode | null} parent
   */
  constructor(fn, parent) {
    this.fn = fn;
    this.parent = parent;
  }

  /** The functions from the root, without it, to here. */
  get path() {
    const path = [];
    for (let at = /** @type {FlameNode} */ (this); at.parent; at = at.parent) path.push(at.fn);
    return path.reverse();
  }
}

export class FlameTree {
  /**
   * @param {import("./selection.js").Selection} selection
   * @param {boolean} isInverted
   * @param {string} width of a comparison: "before", "after" or "both"
   */
  constructor({ tree, weights, baseline, squares }, isInverted, width) {
    this.tree = tree;
    this.weights = weights;
    this.baseline = baseline;
    this.squares = squares;
    this.isInverted = isInverted;
    const ofBefore = Number(width !== "after");
    const ofAfter = Number(width !== "before" || !baseline);
    /** @param {FlameNode} node */
    this.widthOf = (node) => ofBefore * node.before + ofAfter * node.total;

    this.root = new FlameNode(0, null);
    this.#add(this.root, 0);
    if (!isInverted) return;
    this.root.places = [];
    for (let node = 1; node < tree.size; node++) {
      if (weights.self[node] !== 0 || baseline?.self[node]) this.root.places.push(node, node);
    }
  }

  /**
   * @param {FlameNode} target
   * @param {number} node
   */
  #add(target, node) {
    target.places.push(node);
    target.total += this.weights.total[node];
    target.self += this.weights.self[node];
    if (!this.baseline) return;
    target.before += this.baseline.total[node];
    target.beforeSelf += this.baseline.self[node];
    this.squares.forEach(({ total }, side) => (target.squares[side] += total[node]));
  }

  /**
   * @param {FlameNode} node
   * @returns {FlameNode[]} widest first
   */
  childrenOf(node) {
    if (node.children) return node.children;
    const { fn, end, parent } = this.tree;
    const { weights, baseline } = this;
    /** @type {Map<number, FlameNode>} */
    const found = new Map();
    /** @param {number} place */
    const childAt = (place) => {
      let child = found.get(fn[place]);
      if (!child) found.set(fn[place], (child = new FlameNode(fn[place], node)));
      return child;
    };
    if (this.isInverted) {
      for (let i = 0; i < node.places.length; i += 2) {
        const [origin, next] = [node.places[i], node.places[i + 1]];
        if (next === 0) continue;
        const child = childAt(next);
        child.places.push(origin, parent[next]);
        child.total += weights.self[origin];
        if (baseline) child.before += baseline.self[origin];
        this.squares.forEach(({ self }, side) => (child.squares[side] += self[origin]));
      }
    } else {
      for (const place of node.places) {
        for (let next = place + 1; next < end[place]; next = end[next]) {
          if (weights.total[next] !== 0 || baseline?.total[next]) this.#add(childAt(next), next);
        }
      }
    }
    node.places = [];
    node.children = [...found.values()].filter((child) => this.widthOf(child) > 0);
    return node.children.sort((a, b) => this.widthOf(b) - this.widthOf(a) || a.fn - b.fn);
  }

  /**
   * Follows a path of functions as far as it leads.
   * @param {number[]} path
   */
  find(path) {
    let node = this.root;
    for (const fn of path) {
      const child = this.childrenOf(node).find((each) => each.fn === fn);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
