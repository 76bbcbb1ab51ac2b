import { spellAmount, spellNumber, spellShare } from "./words.js";

/** Spells the weights of one selection. Task time and estimates never pass for anything else. */
export class Spelling {
  /**
   * @param {Unit} unit
   * @param {{ total: number, isOfTasks: boolean, isEstimate: boolean }} facts
   */
  constructor(unit, facts) {
    const isTaskTime = facts.isOfTasks && unit.notation === "duration";
    this.plainUnit = unit;
    this.facts = facts;
    /** @type {Unit} */
    this.unit = isTaskTime ? { ...unit, notation: "taskTime" } : unit;
    this.mark = facts.isEstimate ? "≈" : "";
  }

  /** @param {Partial<Spelling["facts"]>} facts */
  with(facts) {
    return new Spelling(this.plainUnit, { ...this.facts, ...facts });
  }

  /** @param {number} weight */
  number(weight) {
    return this.mark + spellNumber(this.unit, weight);
  }

  /** @param {number} weight */
  amount(weight) {
    return this.mark + spellAmount(this.unit, weight);
  }

  /** @param {number} weight */
  share(weight) {
    const share = spellShare(weight, this.facts.total);
    return share.startsWith("<") ? share : this.mark + share;
  }
}
