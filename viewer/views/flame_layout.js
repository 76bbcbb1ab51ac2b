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
 * @property {FlameNode[]} [among] those functions
 * @property {boolean} [hasMatch] among them or below them
 * @property {boolean} [isAbove] the node that is zoomed to
 * @property {[number, number]} [times] in time order
 */

const NARROWEST = 2;
const NARROWEST_MATCH = 3;
// Narrow calls share boxes of about this part of the width, so a click on one always shows more.
const SHARED_PART = 1 / 8;

/**
 * The calls of `top` from one function to another, if it has both.
 * @param {import("../data/flame_tree.js").FlameTree} tree
 * @param {FlameNode} top
 * @param {number[]} ends
 */
function callsBetween(tree, top, ends) {
  const calls = tree.childrenOf(top);
  const [first, last] = ends.map((end) => calls.findIndex(({ fn }) => fn === end));
  return first >= 0 && first <= last ? calls.slice(first, last + 1) : undefined;
}

/**
 * @param {import("../data/flame_tree.js").FlameTree} tree
 * @param {{ top: FlameNode, among: number[] }} zoom what fills the width: a node, or some of its calls
 * @param {number} width
 * @param {Uint8Array | null} matches by function
 * @returns {Box[][]}
 */
export function layOutByWeight(tree, { top, among: ends }, width, matches) {
  const opened = callsBetween(tree, top, ends);
  const path = [];
  for (let at = /** @type {FlameNode | null} */ (top); at; at = at.parent) path.push(at);
  /** @type {Box[][]} */
  const rows = path.reverse().map((node, depth) => {
    const isAbove = node !== top || opened !== undefined;
    return [{ x: 0, width, depth, fn: node.fn, node, isAbove }];
  });
  if (opened) rows.push([{ x: 0, width, depth: rows.length, fn: -1, node: top, among: opened }]);
  const scale = width / (opened ?? [top]).reduce((sum, node) => sum + tree.widthOf(node), 0);

  /** @type {(row: Box[], parent: Box, calls: FlameNode[]) => void} */
  const addCalls = (row, { x, depth: above, node }, calls) => {
    const depth = above + 1;
    for (let first = 0, end = 0; first < calls.length; first = end) {
      let size = tree.widthOf(calls[end++]) * scale;
      if (size >= NARROWEST) {
        row.push({ x, width: size, depth, fn: calls[first].fn, node: calls[first] });
      } else {
        while (end < calls.length && size < SHARED_PART * width)
          size += tree.widthOf(calls[end++]) * scale;
        const among = calls.slice(first, end);
        const hasMatch = matches !== null && tree.holdsMatch(among, matches);
        const shown = hasMatch ? Math.max(size, NARROWEST_MATCH) : size;
        const box = {
          x: Math.min(x, width - shown),
          width: shown,
          depth,
          fn: -1,
          node,
          among,
          hasMatch,
        };
        if (shown >= 1) row.push(box);
      }
      x += size;
    }
  };
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const box of rows[rows.length - 1]) {
      if (box.node && box.among === undefined) addCalls(row, box, tree.childrenOf(box.node));
      else if (opened && box.among === opened) addCalls(row, box, opened);
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

/**
 * Each column of pixels shows the sample in its middle, if the filters keep it.
 * @param {import("../app.js").App} app
 * @param {number} width
 * @returns {Box[][]}
 */
export function layOutByTime({ profile, selection, lanes, state }, width) {
  const { samples } = profile;
  const { tree, filter } = selection;
  const [from, to] = state.range ?? profile.span;
  const timeAt = (/** @type {number} */ x) => from + ((to - from) * x) / width;
  const isKept = samples.statesIn(filter);
  /** @type {Box[][]} */
  const rows = [[{ x: 0, width, depth: 0, fn: 0, times: [from, to] }]];
  for (let x = 0; x < width && !filter.ofTasks; x++) {
    const sample = lanes.sampleAt(filter.threads[0], timeAt(x + 0.5));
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
