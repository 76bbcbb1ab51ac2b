// Judges and spells the change of a stack between two profiles.

import { spellNumber } from "./words.js";

/** @type {Record<Verdict, string>} */
export const VERDICT_NAMES = {
  grew: "Grew",
  shrank: "Shrank",
  same: "Same",
  noise: "Within noise",
  "too-few": "Too few samples",
};

/**
 * The test of src/analysis/diff/noise.cpp, for boxes that exist only once they are drawn.
 * @param {Comparison} comparison
 * @param {number} before
 * @param {number} after
 * @param {number[]} squares for each side, of the weights of its observations, summed
 * @returns {Change}
 */
export function judge({ noise }, before, after, squares) {
  if (!noise) {
    const isSame = Math.abs(after - before) <= 1e-13 * Math.abs(before);
    return { before, after, verdict: isSame ? "same" : after > before ? "grew" : "shrank" };
  }
  const { quanta, usualQuanta, unseen, deviations } = noise;
  const weights = [before, after];
  const heaviness = Math.max(
    1,
    ...weights.map((weight, i) => (weight > 0 ? squares[i] / weight : usualQuanta[i]) / quanta[i]),
  );
  const [less, more] = after > before ? [0, 1] : [1, 0];
  weights[less] += unseen[less];
  const all = (weights[0] / quanta[0] + weights[1] / quanta[1]) / heaviness;
  const seen = weights[more] / quanta[more] / heaviness - 1;
  const expected = (all * quanta[less]) / (quanta[0] + quanta[1]);
  const rest = (all - seen) * Math.log((all - seen) / (all - expected));
  const isTooMany =
    seen > expected && 2 * (seen * Math.log(seen / expected) + rest) > deviations ** 2;
  return { before, after, verdict: !isTooMany ? "noise" : more ? "grew" : "shrank" };
}

/** @param {Change} change */
export function isChange({ verdict }) {
  return verdict === "grew" || verdict === "shrank";
}

/** @param {Change} change */
export function spellGrowth({ before, after }) {
  if (before === after) return "0%";
  if (before === 0 || after === 0) return before === 0 ? "new" : "gone";
  const percent = (100 * (after - before)) / before;
  const digits = Math.abs(percent) < 0.1 ? percent.toPrecision(2) : percent.toFixed(1);
  return `${percent > 0 ? "+" : ""}${digits}%`;
}

/**
 * @param {import("./spelling.js").Spelling} spelling
 * @param {Change} change
 */
export function spellDifference({ mark, unit }, { before, after }) {
  return mark + (after > before ? "+" : "") + spellNumber(unit, after - before);
}
