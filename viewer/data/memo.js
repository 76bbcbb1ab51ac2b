/**
 * Keeps one result, for as long as it is asked for with the same inputs.
 * @template Result
 */
export class Memo {
  /** @type {{ inputs: unknown[], result: Result } | undefined} */
  #last;

  /**
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  get(inputs, compute) {
    if (!this.#last?.inputs.every((input, i) => input === inputs[i])) {
      this.#last = { inputs, result: compute() };
    }
    return this.#last.result;
  }
}
