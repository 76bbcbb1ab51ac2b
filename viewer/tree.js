// All stacks as one tree in typed arrays. Node 0 is the root, and the nodes below node n are those
// from n + 1 up to end[n]. So every total is one pass, without recursion or hashing.

/** @typedef {{ self: Float64Array, total: Float64Array }} Costs */

const HIDDEN_FRAME = 1;

export class Tree {
  /**
   * @param {Uint32Array} parent
   * @param {Column} frame
   * @param {Uint32Array} stackNode the node of each stack that samples have
   * @param {Column} frameFunction
   */
  constructor(parent, frame, stackNode, frameFunction) {
    const size = parent.length;
    const fn = new Uint32Array(size);
    const end = new Uint32Array(size);
    for (let node = size - 1; node >= 0; node--) {
      fn[node] = frameFunction[frame[node]];
      end[node] ||= node + 1;
      end[parent[node]] ||= end[node];
    }
    this.size = size;
    this.parent = parent;
    this.frame = frame;
    this.stackNode = stackNode;
    this.frameFunction = frameFunction;
    this.fn = fn;
    this.end = end;
  }

  /** @param {Record<string, Column>} columns */
  static read({ nodeClimb, nodeFrame, nodeIsStack, frameFunction }) {
    const parent = new Uint32Array(nodeFrame.length);
    const stacks = [0];
    for (let node = 1; node < parent.length; node++) {
      let above = node - 1;
      for (let climb = nodeClimb[node]; climb > 0; climb--) above = parent[above];
      parent[node] = above;
      if (nodeIsStack[node]) stacks.push(node);
    }
    return new Tree(parent, nodeFrame, Uint32Array.from(stacks), frameFunction);
  }

  /**
   * Callers take over the self time of hidden functions. A stack with nothing left is `[hidden]`.
   * @param {Uint8Array} isHidden by function
   */
  without(isHidden) {
    const parent = new Uint32Array(this.size + 1);
    const frame = new Uint32Array(this.size + 1);
    const moved = new Uint32Array(this.size);
    frame[1] = HIDDEN_FRAME;
    let size = 2;
    for (let node = 1; node < this.size; node++) {
      moved[node] = moved[this.parent[node]];
      if (isHidden[this.fn[node]]) continue;
      parent[size] = moved[node];
      frame[size] = this.frame[node];
      moved[node] = size++;
    }
    const stackNode = this.stackNode.map((node) => node && (moved[node] || 1));
    return new Tree(parent.slice(0, size), frame.slice(0, size), stackNode, this.frameFunction);
  }

  /**
   * @param {Column} byStack
   * @returns {Costs} by node
   */
  weigh(byStack) {
    const { parent, stackNode } = this;
    const self = new Float64Array(this.size);
    for (let stack = 0; stack < byStack.length; stack++) self[stackNode[stack]] += byStack[stack];
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[parent[node]] += total[node];
    return { self, total };
  }

  /**
   * Sums by a key of each frame. A total counts a sample once, however often its stack has the key.
   * @param {Costs} weights by node
   * @param {ArrayLike<number>} frameKey
   * @param {number} keyCount
   * @returns {Costs} by key
   */
  costsBy(weights, frameKey, keyCount) {
    const { frame, end, size } = this;
    const self = new Float64Array(keyCount);
    const total = new Float64Array(keyCount);
    const countedUntil = new Uint32Array(keyCount);
    for (let node = 1; node < size; node++) {
      const key = frameKey[frame[node]];
      self[key] += weights.self[node];
      if (node < countedUntil[key]) continue;
      total[key] += weights.total[node];
      countedUntil[key] = end[node];
    }
    return { self, total };
  }

  /**
   * The same totals for a key of few nodes. `keyOf` gives -1 for the others.
   * @param {Costs} weights
   * @param {(node: number) => number} keyOf
   */
  totalsBy(weights, keyOf) {
    /** @type {Map<number, { total: number, until: number }>} */
    const sums = new Map();
    for (let node = 1; node < this.size; node++) {
      const key = weights.total[node] === 0 ? -1 : keyOf(node);
      if (key < 0) continue;
      const { total, until } = sums.get(key) ?? { total: 0, until: 0 };
      if (node >= until)
        sums.set(key, { total: total + weights.total[node], until: this.end[node] });
    }
    return new Map([...sums].map(([key, { total }]) => [key, total]));
  }

  /**
   * @param {number} node
   * @returns {number[]} from the outermost down to `node`, without the root
   */
  pathTo(node) {
    const path = [];
    for (let at = node; at !== 0; at = this.parent[at]) path.push(at);
    return path.reverse();
  }
}
