// Which of the user's lines asked for a selection's weight.

/** @typedef {{ fn: number, file: number, line: number, weight: number, callee: number }} OwnLine */

/**
 * Each sample counts for the innermost of them. `callee` is the library's function that took most
 * of a line's weight, or 0.
 * @param {import("./selection.js").Selection} selection
 * @returns {OwnLine[]} largest first
 */
export function ownLines({ profile, tree, weights }) {
  const { frameFile, frameLine } = profile.columns;
  const asker = new Uint32Array(tree.size);
  const called = new Uint32Array(tree.size);
  /** @type {Map<string, OwnLine & { calls: Map<number, number> }>} */
  const lines = new Map();
  for (let node = 1; node < tree.size; node++) {
    const parent = tree.parent[node];
    const isOwn = profile.functions[tree.fn[node]].home.category === "own";
    asker[node] = isOwn ? node : asker[parent];
    called[node] = isOwn ? 0 : called[parent] || tree.fn[node];
    const weight = weights.self[node];
    const frame = tree.frame[asker[node]];
    const [file, line] = [frameFile[frame], frameLine[frame]];
    if (weight === 0 || line === 0) continue;
    const key = `${file}:${line}`;
    const fn = tree.fn[asker[node]];
    const sum = lines.get(key) ?? { fn, file, line, weight: 0, callee: 0, calls: new Map() };
    lines.set(key, sum);
    sum.weight += weight;
    sum.calls.set(called[node], (sum.calls.get(called[node]) ?? 0) + weight);
    if (sum.calls.get(called[node]) > (sum.calls.get(sum.callee) ?? 0)) sum.callee = called[node];
  }
  return [...lines.values()].sort((a, b) => b.weight - a.weight);
}
