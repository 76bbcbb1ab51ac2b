import { ACTIVITIES, ACTIVITY_NAMES, spellShare } from "../data/words.js";
import { el } from "./dom.js";

/** @param {number[]} byActivity */
export function activityBar(byActivity) {
  const total = byActivity.reduce((a, b) => a + b);
  const parts = ACTIVITIES.map((each, i) => {
    const style = `flex: ${byActivity[i] / total} 0 0; background: var(--${each})`;
    const title = `${ACTIVITY_NAMES[each]}: ${spellShare(byActivity[i], total)}`;
    return byActivity[i] > 0 && el("span", { style, title });
  });
  return el("span", "activity-bar", ...parts);
}
