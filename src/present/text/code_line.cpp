#include "present/text/code_line.h"

#include <vector>

#include "present/text/terminal.h"

namespace truestack {
namespace {

struct Brackets {
  size_t open = 0;
  size_t close = 0;  // the end of the line, if they go on
};

struct Shape {
  std::vector<Brackets> calls;  // the outermost round ones
  size_t value = 0;             // where what is assigned or returned begins
};

// Of the string that begins at `start`.
size_t closing_quote(std::string_view code, size_t start) {
  size_t at = start + 1;
  while (at < code.size() && code[at] != code[start]) at += code[at] == '\\' ? 2 : 1;
  return at;
}

Shape shape_of(std::string_view code) {
  constexpr std::string_view kReturn = "return ";
  Shape shape{.value = code.starts_with(kReturn) ? kReturn.size() : 0};
  int others = 0;  // square brackets and braces that are open
  size_t depth = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    const char c = code[i];
    if (c == '"' || c == '\'') i = closing_quote(code, i);
    if (c == '[' || c == '{') ++others;
    if (c == ']' || c == '}') --others;
    if (c == '(') {
      if (depth++ == 0) shape.calls.push_back({i, code.size()});
    } else if (c == ')' && depth > 0) {
      if (--depth == 0) shape.calls.back().close = i;
    } else if (c == ' ' && depth == 0 && others == 0 && code.substr(i).starts_with(" = ")) {
      shape.value = i + 3;
    }
  }
  return shape;
}

std::string shorten_code(std::string code, size_t width, bool has_callee) {
  constexpr std::string_view kDots = "…";
  if (display_width(code) > width) code.erase(0, shape_of(code).value);
  while (display_width(code) > width) {
    Brackets longest;
    for (const Brackets& call : shape_of(code).calls) {
      if (call.close - call.open > longest.close - longest.open) longest = call;
    }
    const size_t size = longest.close - longest.open;
    if (size <= kDots.size() + 1) break;
    // One more cut at the end loses less than all the arguments would.
    if (!has_callee && longest.close + 1 >= code.size() && longest.open + 12 < width) break;
    code.replace(longest.open + 1, size - 1, kDots);
  }
  return cut_end(code, width);
}

}  // namespace

std::string fit_code(std::string_view code, std::string_view callee, size_t width) {
  constexpr size_t kLongestCode = 64;
  constexpr size_t kShortestCode = 12;
  const std::string call = callee.empty() ? "" : "→ " + std::string(callee);
  if (code.empty()) return width < kShortestCode ? "" : cut_end(call, width);
  if (width < kShortestCode) return "";
  const size_t needed = display_width(call) + 1;
  if (call.empty() || needed + std::min(kShortestCode, display_width(code)) > width)
    return shorten_code(std::string(code), std::min(width, kLongestCode), false);
  return shorten_code(std::string(code), std::min(width - needed, kLongestCode), true) + " " + call;
}

}  // namespace truestack
