// Colours Python source. It only has to look right: the text is never changed.

import { printable } from "../data/words.js";
import { el } from "./dom.js";

const KEYWORDS =
  "False None True and as assert async await break class continue def del elif else except " +
  "finally for from global if import in is lambda nonlocal not or pass raise return try while " +
  "with yield";

const TOKEN = new RegExp(
  [
    "(?<comment>#.*)",
    `(?<opening>"""|''')`,
    String.raw`(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')`,
    String.raw`(?<keyword>\b(?:${KEYWORDS.replaceAll(" ", "|")})\b)`,
    String.raw`(?<definition>(?<=\b(?:def|class) )\w+)`,
    String.raw`(?<literal>\b\d[\w.]*)`,
  ].join("|"),
  "g",
);

/** @typedef {[kind: string, text: string]} Token */

/** @param {string} code */
export function spellCode(code) {
  return printable(code.replaceAll("\t", "    "));
}

/**
 * @param {string} line
 * @param {string} quotes of a string that is still open
 * @returns {{ tokens: Token[], quotes: string }}
 */
function tokenize(line, quotes) {
  /** @type {Token[]} */
  const tokens = [];
  let at = 0;
  while (at < line.length) {
    if (quotes) {
      const close = line.indexOf(quotes, at);
      tokens.push(["string", line.slice(at, (at = close < 0 ? line.length : close + 3))]);
      if (close >= 0) quotes = "";
      continue;
    }
    TOKEN.lastIndex = at;
    const match = TOKEN.exec(line);
    tokens.push(["", line.slice(at, match?.index)]);
    if (!match) break;
    const [kind] = Object.entries(match.groups ?? {}).find(([, text]) => text) ?? [""];
    if (kind === "opening") quotes = match[0];
    tokens.push([quotes ? "string" : kind, match[0]]);
    at = TOKEN.lastIndex;
  }
  return { tokens, quotes };
}

/**
 * Where lines were left out, it isn't known whether a string is open. A docstring opens at the start
 * of a line, below a colon; other quotes close one.
 * @param {(string | null)[]} lines
 * @param {number} start
 */
function guessOpenQuotes(lines, start) {
  for (let i = start; typeof lines[i] === "string"; i++) {
    const line = lines[i] ?? "";
    const found = line.match(/"""|'''/g);
    if (!found) continue;
    const opens =
      found.length > 1 || !/("""|''')\s*$/.test(line) || /[=(]\s*\w?("""|''')/.test(line);
    return opens || lines[i - 1]?.trimEnd().endsWith(":") ? "" : found[0];
  }
  return "";
}

/**
 * @param {(string | null)[]} lines
 * @param {boolean} isPython
 * @returns {Token[][]}
 */
export function tokenizeLines(lines, isPython) {
  let quotes = "";
  return lines.map((line, i) => {
    if (line === null) return [];
    if (!isPython || line.length > 2000) return [["", line]];
    if (lines[i - 1] === null) quotes = guessOpenQuotes(lines, i);
    const result = tokenize(line, quotes);
    quotes = result.quotes;
    return result.tokens;
  });
}

/** @param {Token[]} tokens */
export function highlighted(tokens) {
  return tokens.map(([kind, text]) => (kind ? el("span", kind, spellCode(text)) : spellCode(text)));
}
