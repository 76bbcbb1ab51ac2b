// Turns stacks into rows of boxes, each row from left to right.

/**
 * @typedef {import("../data/flame_tree.js").FlameNode} FlameNode
 *
 * @typedef {object} Box
 * @property {number} x
 * @property {number} width
 * @property {number} depth
 * @property {number} fn -1 for the functions that are too narrow to tell apart
 * @property {FlameNode} [node] for those, their parent
 * @property {boolean} [isAbove] the node that is zoomed to
 * @property {[number, number]} [times] in time order
 */

const NARROWEST = 2;

/**
 * @param {import("../data/flame_tree.js").FlameTree} tree
 * @param {FlameNode} top fills the width
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOutByWeight(tree, top, width) {
  const path = [];
  for (let at = /** @type {FlameNode | null} */ (top); at; at = at.parent) path.push(at);
  /** @type {Box[][]} */
  const rows = path
    .reverse()
    .map((node, depth) => [{ x: 0, width, depth, fn: node.fn, node, isAbove: node !== top }]);
  const scale = width / tree.widthOf(top);

  for (let depth = rows.length; ; depth++) {
    /** @type {Box[]} */
    const row = [];
    for (const { node, fn, x: left } of rows[depth - 1]) {
      if (!node || fn < 0) continue;
      let x = left;
      let rest = 0;
      for (const child of tree.childrenOf(node)) {
        const size = tree.widthOf(child) * scale;
        if (size < NARROWEST) {
          rest += size;
        } else {
          row.push({ x, width: size, depth, fn: child.fn, node: child });
          x += size;
        }
      }
      if (rest >= 1) row.push({ x, width: rest, depth, fn: -1, node });
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

/**
 * Each column of pixels shows the sample in its middle, if the filters keep it.
 * @param {import("../app.js").App} app
 * @param {number} thread
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOutByTime({ profile, selection, lanes, state, mode }, thread, width) {
  const { samples } = profile;
  const { tree } = selection;
  const [from, to] = state.range ?? profile.span;
  const timeAt = (/** @type {number} */ x) => from + ((to - from) * x) / width;
  const isKept = samples.statesIn(state.mode);
  /** @type {Box[][]} */
  const rows = [[{ x: 0, width, depth: 0, fn: 0, times: [from, to] }]];
  for (let x = 0; x < width && !mode.isOfTasks; x++) {
    const sample = lanes.sampleAt(thread, timeAt(x + 0.5));
    if (sample < 0 || !isKept[samples.state[sample]]) continue;
    if (state.task && samples.task[sample] !== state.task) continue;
    let continues = true;
    tree.pathTo(tree.stackNode[samples.stack[sample]]).forEach((node, above) => {
      const row = (rows[above + 1] ??= []);
      const last = row.at(-1);
      continues &&= last?.fn === tree.fn[node] && last.x + last.width === x;
      if (continues && last?.times) {
        last.width++;
        last.times[1] = timeAt(x + 1);
      } else {
        const fn = tree.fn[node];
        row.push({ x, width: 1, depth: above + 1, fn, times: [timeAt(x), timeAt(x + 1)] });
      }
    });
  }
  return rows;
}
