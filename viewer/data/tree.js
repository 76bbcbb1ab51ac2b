// All stacks as one tree in typed arrays. Node 0 is the root, and the nodes below node n are those
// from n + 1 up to end[n]. So every total is one pass, without recursion or hashing.

/** @typedef {{ self: Float64Array, total: Float64Array }} Costs */

const HIDDEN_FRAME = 1;

export class Tree {
  /**
   * @param {Uint32Array} parent
   * @param {Uint32Array} frame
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

  /** @param {Record<string, Column>} columns as src/present/page/code_tables.cpp wrote them */
  static read({ nodeClimb, nodeChoice, newFrames, nodeIsStack, frameFunction }) {
    const parent = new Uint32Array(nodeClimb.length);
    const frame = new Uint32Array(nodeClimb.length);
    const followers = Array.from(frameFunction, () => /** @type {number[]} */ ([]));
    const stacks = [0];
    for (let node = 1, listed = 0; node < parent.length; node++) {
      let above = node - 1;
      for (let climb = nodeClimb[node]; climb > 0; climb--) above = parent[above];
      parent[node] = above;
      const known = followers[frame[above]];
      frame[node] = known[(nodeChoice[node] || known.push(newFrames[listed++])) - 1];
      if (nodeIsStack[node]) stacks.push(node);
    }
    return new Tree(parent, frame, Uint32Array.from(stacks), frameFunction);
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
   * The same for a few nodes.
   * @param {Costs} weights
   * @param {Iterable<number>} nodes in ascending order
   * @param {(node: number) => number} keyOf
   */
  costsAmong(weights, nodes, keyOf) {
    /** @type {Map<number, { self: number, total: number, until: number }>} */
    const sums = new Map();
    for (const node of nodes) {
      if (weights.total[node] === 0) continue;
      const key = keyOf(node);
      let sum = sums.get(key);
      if (!sum) sums.set(key, (sum = { self: 0, total: 0, until: 0 }));
      sum.self += weights.self[node];
      if (node < sum.until) continue;
      sum.total += weights.total[node];
      sum.until = this.end[node];
    }
    return sums;
  }

  /** @param {number} fn */
  nodesOf(fn) {
    const nodes = [];
    for (let node = 0; (node = this.fn.indexOf(fn, node + 1)) > 0;) nodes.push(node);
    return nodes;
  }

  /** @param {(frame: number) => boolean} fits */
  nodesWhere(fits) {
    const isWanted = Uint8Array.from(this.frameFunction, (_, frame) => Number(fits(frame)));
    const nodes = [];
    for (let node = 1; node < this.size; node++) if (isWanted[this.frame[node]]) nodes.push(node);
    return nodes;
  }

  /**
   * @param {number[]} nodes
   * @returns {Uint32Array} in ascending order
   */
  childrenOf(nodes) {
    const { end } = this;
    const children = [];
    for (const node of nodes) {
      for (let child = node + 1; child < end[node]; child = end[child]) children.push(child);
    }
    return Uint32Array.from(children).sort();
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
