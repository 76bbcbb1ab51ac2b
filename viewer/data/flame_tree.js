// The flame graph's tree of functions. A node finds its children only when it is wide enough to be
// drawn, so the work follows the size of the screen and not that of the profile.

import { Memo } from "./memo.js";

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
  /** @type {Memo<Uint8Array>} */
  #leads = new Memo();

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

    /** @param {number} node of the Tree */
    this.hasWidth = (node) =>
      ofBefore * (baseline?.total[node] ?? 0) + ofAfter * weights.total[node] > 0;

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
   * @param {Uint8Array} matches by function
   * @returns {Uint8Array} by node of the Tree: whether it or one that is drawn below it matches
   */
  #findLeads(matches) {
    const { fn, parent, size } = this.tree;
    const leads = new Uint8Array(size);
    if (this.isInverted) {
      for (let node = 1; node < size; node++) leads[node] = leads[parent[node]] | matches[fn[node]];
      return leads;
    }
    for (let node = size - 1; node > 0; node--) {
      if (leads[node] || (matches[fn[node]] && this.hasWidth(node)))
        leads[node] = leads[parent[node]] = 1;
    }
    return leads;
  }

  /**
   * Whether any of these nodes matches, or any below them. It opens none.
   * @param {FlameNode[]} nodes
   * @param {Uint8Array} matches by function
   */
  holdsMatch(nodes, matches) {
    const leads = this.#leads.get([matches], () => this.#findLeads(matches));
    const stride = this.isInverted ? 2 : 1;
    const pending = [...nodes];
    for (let node; (node = pending.pop());) {
      if (matches[node.fn]) return true;
      const { places, children } = node;
      for (let i = stride - 1; i < places.length; i += stride) if (leads[places[i]]) return true;
      for (const child of children ?? []) pending.push(child);
    }
    return false;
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
