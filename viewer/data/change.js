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
 * @returns {Change}
 */
export function judge({ noise }, before, after) {
  if (!noise) {
    const isSame = Math.abs(after - before) <= 1e-13 * Math.abs(before);
    return { before, after, verdict: isSame ? "same" : after > before ? "grew" : "shrank" };
  }
  const { quanta, deviations } = noise;
  const all = before / quanta[0] + after / quanta[1];
  /** @type {(weight: number, side: number) => boolean} */
  const isTooMany = (weight, side) => {
    const seen = weight / quanta[side] - 1;
    const expected = (all * quanta[1 - side]) / (quanta[0] + quanta[1]);
    const rest = (all - seen) * Math.log((all - seen) / (all - expected));
    return seen > expected && 2 * (seen * Math.log(seen / expected) + rest) > deviations ** 2;
  };
  const verdict = isTooMany(after, 1) ? "grew" : isTooMany(before, 0) ? "shrank" : "noise";
  return { before, after, verdict };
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
 * @param {Unit} unit
 * @param {Change} change
 */
export function spellDifference(unit, { before, after }) {
  return (after > before ? "+" : "") + spellNumber(unit, after - before);
}
