// One file's lines, with their heat, what they call and their instructions.

import { lastPart, spellCount } from "../data/words.js";
import { button, el } from "../widgets/dom.js";
import { highlighted, spellCode, tokenizeLines } from "../widgets/highlight.js";

const CONTEXT = 3;
const MOST_CALLS = 3;

export class SourceListing {
  /**
   * @param {import("../app.js").App} app
   * @param {number} file
   */
  constructor(app, file) {
    const { selection, profile, state } = app;
    this.app = app;
    this.file = file;
    this.source = profile.sources.get(file)?.lines ?? [];
    const isPython = !/\.(c|h|cc|cpp|cxx|hh|hpp|cu|rs|go|zig|f|f90|S)$/.test(
      profile.files[file].path,
    );
    this.tokens = tokenizeLines(this.source, isPython);
    this.costs = selection.lines(file);
    this.calls = selection.callsFrom(file);
    this.ofCalls = selection.spelling.with({ isEstimate: false });
    /** @param {import("../data/selection.js").LineCost} cost */
    this.heatOf = ({ self, total }) => (state.measure === "self" ? self : (total ?? self));
    this.hottest = [...this.costs].reduce(
      (best, [line, cost]) =>
        this.heatOf(cost) > best.heat ? { line, heat: this.heatOf(cost) } : best,
      { line: 0, heat: 0 },
    );
  }

  /** The numbers of the lines to show, in order. */
  #shownLines() {
    const { state, profile, selection } = this.app;
    const wanted = new Set(this.costs.keys());
    const definitions = selection.functions
      .map(({ fn }) => profile.functions[fn])
      .filter(({ home }) => home.file === this.file)
      .map(({ line }) => line);
    for (const line of [...wanted, ...definitions]) {
      for (let near = line - CONTEXT; near <= line + CONTEXT; near++) {
        if (typeof this.source[near - 1] === "string") wanted.add(near);
      }
    }
    if (state.whole) this.source.forEach((text, i) => text !== null && wanted.add(i + 1));
    return [...wanted].sort((a, b) => a - b);
  }

  rows() {
    let next = 1;
    return this.#shownLines().flatMap((line) => {
      const skipped = line - next;
      next = line + 1;
      const gap = skipped > 0 && this.source.length > 0;
      return [gap && el("div", "gap", spellCount(skipped, "line")), this.#row(line)];
    });
  }

  /**
   * @param {string} label
   * @param {import("../data/selection.js").LineCost | undefined} cost
   */
  #gutter(label, cost, ofTotal = this.app.selection.spelling) {
    /** @type {(weight: number | null | undefined, spelling: typeof ofTotal) => HTMLElement} */
    const cell = (weight, spelling) =>
      weight
        ? el(
            "span",
            { class: "share", title: spelling.amount(weight), "data-value": weight },
            spelling.share(weight),
          )
        : el("span", "share", weight === null && "?");
    return [
      cell(cost?.self, this.app.selection.spelling),
      cell(cost?.total, ofTotal),
      el("span", "line-number", label),
    ];
  }

  /** @param {number} line */
  #row(line) {
    const { app } = this;
    const cost = this.costs.get(line);
    const heat = cost ? Math.sqrt(this.heatOf(cost) / this.hottest.heat) || 0 : 0;
    const calls = (this.calls.get(line) ?? []).slice(0, MOST_CALLS).map(({ fn, total }) => {
      const { name } = app.profile.functions[fn];
      const title = `${name}\n${app.profile.placeOf(fn)}`;
      const attributes = { class: "call", title, tabindex: -1 };
      return button(
        attributes,
        () => app.show(fn),
        `${lastPart(name)} ${this.ofCalls.share(total)}`,
      );
    });
    return el(
      "div",
      { class: cost ? "line hot" : "line", style: `--heat: ${heat}`, "data-line": line },
      ...this.#gutter(String(line), cost),
      el("code", {}, ...highlighted(this.tokens[line - 1] ?? [])),
      ...calls,
    );
  }

  /**
   * Each instruction that was seen on a line, with its part of the line marked.
   * @param {number} line
   */
  instructions(line) {
    const { profile, selection } = this.app;
    const { frameFile, frameLine, frameInstruction, frameOpcode, frameColumn, frameEndColumn } =
      profile.columns;
    const frames = [...frameLine.keys()]
      .filter((frame) => frameLine[frame] === line && frameFile[frame] === this.file)
      .filter((frame) => frameOpcode[frame] > 0)
      .sort((a, b) => frameInstruction[a] - frameInstruction[b]);
    if (frames.length === 0) return [];
    const { self, total } = selection.costsBy(Uint32Array.from(frameLine.keys()), frameLine.length);
    const bytes = new TextEncoder().encode(this.source[line - 1] ?? "");
    /** @type {(from: number, to?: number) => string} */
    const part = (from, to) => spellCode(new TextDecoder().decode(bytes.subarray(from, to)));
    return frames
      .filter((frame) => total[frame] !== 0)
      .map((frame) => {
        // The columns count from 1, and 0 is "not known".
        const from = frameColumn[frame] ? frameColumn[frame] - 1 : bytes.length;
        const to = Math.max(frameEndColumn[frame] ? frameEndColumn[frame] - 1 : bytes.length, from);
        const opcode = frameOpcode[frame] - 1;
        const offset = frameInstruction[frame] ? ` at ${frameInstruction[frame] - 1}` : "";
        return el(
          "div",
          "line instruction",
          ...this.#gutter("", { self: self[frame], total: total[frame] }, selection.stackSpelling),
          el("code", {}, part(0, from), el("mark", {}, part(from, to)), part(to)),
          el("span", "call", (profile.header.opcodeNames[opcode] ?? `opcode ${opcode}`) + offset),
        );
      });
  }
}
