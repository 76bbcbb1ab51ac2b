// The part of a profile that the filters keep, and the totals that views ask of it.

import { BYTES } from "./heap.js";
import { Spelling } from "./spelling.js";

/**
 * @typedef {import("./tree.js").Costs} Costs
 * @typedef {{ fn: number, total: number, calls: number | null }} Neighbour
 * @typedef {{ self: number, total: number | null }} LineCost
 */

export class Selection {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {import("./samples.js").SampleFilter} filter
   * @param {boolean} foldsLibraries
   */
  constructor(profile, filter, foldsLibraries) {
    const { samples, columns, header } = profile;
    this.profile = profile;
    this.filter = filter;
    this.foldsLibraries = foldsLibraries;
    this.tree = profile.treeFor(foldsLibraries);
    // Exact caller-callee totals, which can't be folded.
    this.graph = foldsLibraries ? undefined : header.graph;

    const byStack = columns.stackAfter ?? new Float64Array(this.tree.stackNode.length);
    let observations = 0;
    samples.forEach(filter, (sample, weight, count) => {
      byStack[samples.stack[sample]] += weight;
      observations += count;
    });
    this.observations = observations;
    this.weights = this.tree.weigh(byStack);
    this.baseline = columns.stackBefore ? this.tree.weigh(columns.stackBefore) : null;
    // Of a comparison's two sides, for the noise.
    this.squares = this.baseline
      ? [columns.stackSquaresBefore, columns.stackSquaresAfter].map((each) => this.tree.weigh(each))
      : [];
    this.total = header.graph?.total ?? this.weights.total[0];
    this.isEstimate = profile.comparison?.isEstimate ?? (header.isEstimate && !this.graph);
    const { total, isEstimate } = this;
    this.isOfHeap = profile.isOfHeap(filter.mode);
    this.moment = profile.heap?.momentOf(filter);
    const unit = this.isOfHeap ? BYTES : profile.unit;
    this.spelling = new Spelling(unit, { total, isEstimate, isOfTasks: filter.ofTasks });
    // For what comes from the tree even where there are exact totals.
    this.stackSpelling = this.spelling.with({ isEstimate: header.isEstimate });
    this.isEmpty = this.weights.total[0] === 0 && !this.baseline?.total[0];
    /** @type {FunctionCost[] | undefined} */
    this.knownFunctions = this.graph?.functions;
  }

  /** @returns {FunctionCost[]} those that have a cost, largest self first */
  get functions() {
    if (!this.knownFunctions) {
      const { functions, columns } = this.profile;
      const { self, total } = this.costsBy(columns.frameFunction, functions.length);
      this.knownFunctions = functions
        .map((_, fn) => ({ fn, self: self[fn], total: total[fn], calls: null }))
        .filter((row) => row.total !== 0 || row.self !== 0)
        .sort((a, b) => b.self - a.self || b.total - a.total);
    }
    return this.knownFunctions;
  }

  /**
   * @param {ArrayLike<number>} frameKey
   * @param {number} keyCount
   */
  costsBy(frameKey, keyCount) {
    return this.tree.costsBy(this.weights, frameKey, keyCount);
  }

  /**
   * @param {(home: Home) => string} nameOf
   * @returns {{ name: string, home: Home, self: number, total: number }[]} largest self first
   */
  groups(nameOf) {
    const { functions, columns } = this.profile;
    /** @type {Map<string, { key: number, home: Home }>} */
    const groups = new Map();
    const keys = functions.map(({ home }) => {
      const group = groups.get(nameOf(home)) ?? { key: groups.size, home };
      groups.set(nameOf(home), group);
      return group.key;
    });
    const frameKey = Uint32Array.from(columns.frameFunction, (fn) => keys[fn]);
    const { self, total } = this.costsBy(frameKey, groups.size);
    return [...groups]
      .map(([name, { key, home }]) => ({ name, home, self: self[key], total: total[key] }))
      .filter((row) => row.total !== 0)
      .sort((a, b) => b.self - a.self || b.total - a.total);
  }

  /**
   * Estimated stacks may join calls that never met, so a call graph's own calls are used instead.
   * Folding leaves those between the user's own functions.
   */
  get knownCalls() {
    const { header, functions, columns } = this.profile;
    if (!this.foldsLibraries) return header.graph?.edges;
    const isKept = (/** @type {number} */ fn) => !functions[fn].home.isLibrary;
    return header.graph?.edges.filter(
      ({ site, callee }) => isKept(columns.frameFunction[site]) && isKept(callee),
    );
  }

  /** @returns {(WaitPlace & { weight: number })[]} largest first */
  waits() {
    const { samples, columns, header } = this.profile;
    /** @type {Record<string, Float64Array>} */
    const byReason = {};
    const byState = samples.states.map(({ isWaiting, wait }) =>
      isWaiting ? (byReason[wait] ??= new Float64Array(this.tree.stackNode.length)) : null,
    );
    samples.forEach(this.filter, (sample, weight) => {
      const byStack = byState[samples.state[sample]];
      if (byStack) byStack[samples.stack[sample]] += weight;
    });
    const places = (header.waitPlaces ?? []).map((place) => ({ ...place, weight: 0 }));
    const placeOf = this.foldsLibraries ? columns.waitFoldedPlace : columns.waitPlace;
    let stack = 0;
    columns.waitStackStep?.forEach((step, wait) => {
      const place = places[placeOf[wait]];
      stack += step;
      place.weight += byReason[place.wait][stack];
    });
    return places.filter(({ weight }) => weight !== 0).sort((a, b) => b.weight - a.weight);
  }

  /**
   * The weight of the samples whose stack has any of these functions.
   * @param {Uint8Array} matches by function
   */
  matched(matches, weights = this.weights) {
    const frameKey = Uint32Array.from(this.profile.columns.frameFunction, (fn) => matches[fn]);
    return this.tree.costsBy(weights, frameKey, 2).total[1];
  }

  /**
   * A call counts a sample once, however often its stack has that call.
   * @param {number} subject
   * @param {"callers" | "callees"} direction
   * @returns {Neighbour[]} largest first
   */
  neighbours(subject, direction, weights = this.weights) {
    const isCallee = direction === "callers";
    /** @type {Map<number, Neighbour>} */
    const found = new Map();
    const { knownCalls } = this;
    if (knownCalls) {
      for (const { site, callee, total, calls } of knownCalls) {
        const caller = this.profile.columns.frameFunction[site];
        if (subject !== (isCallee ? callee : caller)) continue;
        const fn = isCallee ? caller : callee;
        const sum = found.get(fn) ?? { total: 0, calls: 0 };
        const allCalls = calls === null ? null : calls + (sum.calls ?? 0);
        found.set(fn, { fn, total: sum.total + total, calls: allCalls });
      }
    } else {
      const { tree } = this;
      const own = tree.nodesOf(subject);
      const sums = isCallee
        ? tree.costsAmong(weights, own, (node) => tree.fn[tree.parent[node]])
        : tree.costsAmong(weights, tree.childrenOf(own), (node) => tree.fn[node]);
      for (const [fn, { total }] of sums) found.set(fn, { fn, total, calls: null });
    }
    found.delete(0);
    return [...found.values()].sort((a, b) => b.total - a.total);
  }

  /**
   * @param {number} file
   * @param {number} [fn] only this function's part
   * @returns {Map<number, LineCost>} by line
   */
  lines(file, fn) {
    if (this.graph) {
      /** @type {Map<number, LineCost>} */
      const lines = new Map();
      for (const row of this.graph.lines) {
        if (row.file !== file || (fn !== undefined && row.fn !== fn)) continue;
        // Two functions on one line may or may not call each other.
        const shared = lines.get(row.line);
        lines.set(row.line, shared ? { self: shared.self + row.self, total: null } : row);
      }
      return lines;
    }
    const { tree } = this;
    const { frameFile, frameLine } = this.profile.columns;
    const nodes = fn === undefined ? this.#nodesIn(file) : tree.nodesOf(fn);
    const sums = tree.costsAmong(this.weights, nodes, (node) =>
      frameFile[tree.frame[node]] === file ? frameLine[tree.frame[node]] : 0,
    );
    sums.delete(0);
    return sums;
  }

  /** @param {number} file */
  #nodesIn(file) {
    return this.tree.nodesWhere((frame) => this.profile.columns.frameFile[frame] === file);
  }

  /**
   * @param {number} file
   * @returns {Map<number, { fn: number, total: number }[]>} what each line calls, largest first
   */
  callsFrom(file) {
    const { frameFile, frameLine } = this.profile.columns;
    const count = this.profile.functions.length;
    /** @type {(site: number, callee: number) => number} */
    const keyOf = (site, callee) => frameLine[site] * count + callee;
    const { tree, knownCalls } = this;
    if (this.isEstimate && !knownCalls) return new Map();
    /** @type {Iterable<[key: number, { total: number }]>} */
    const sums = knownCalls
      ? knownCalls
          .filter(({ site, total }) => frameFile[site] === file && total !== 0)
          .map((edge) => [keyOf(edge.site, edge.callee), edge])
      : tree.costsAmong(this.weights, tree.childrenOf(this.#nodesIn(file)), (node) =>
          keyOf(tree.frame[tree.parent[node]], tree.fn[node]),
        );
    const calls = new Map();
    for (const [key, { total }] of [...sums].sort((a, b) => b[1].total - a[1].total)) {
      const line = Math.floor(key / count);
      if (!calls.has(line)) calls.set(line, []);
      calls.get(line).push({ fn: key % count, total });
    }
    return calls;
  }
}
