#include "present/dump/verdict_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/quantity.h"
#include "base/text.h"
#include "present/dump/advice.h"
#include "present/dump/verdict_words.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kVerdictLines = 15;
constexpr size_t kProseWidth = 100;
constexpr size_t kDeepestIndent = 4;

size_t count_lines(std::string_view text) {
  return static_cast<size_t>(std::ranges::count(text, '\n'));
}

// "at app.py:11 in reader: with table_lock:"
std::string place_line(const Stacks& stacks, const DumpFrame& frame, const Terminal& terminal,
                       const std::string& indent) {
  const Label label = label_of(stacks, stacks[frame.id].function, stacks[frame.id].line);
  const size_t width = terminal.width - std::min(terminal.width / 2, indent.size());
  const std::string rest = " in " + label.name;
  const size_t room = width - std::min(width / 2, display_width(rest) + 3);
  std::string text = "at " + cut_start(label.shortest_place(), room) + rest;
  if (!frame.source.empty() && !frame.source_may_differ) {
    const std::string source = printable(frame.source);
    const bool fits = display_width(text) + 2 + display_width(source) <= width;
    text += fits ? ": " + source : ":\n" + indent + "  " + cut_end(source, width - 2);
  }
  return indent + text + "\n";
}

// The further lines of a long sentence are indented more.
std::string hanging(const std::string& sentence, size_t width, const std::string& indent) {
  return wrap(sentence, width, indent + " ").erase(0, 1);
}

}  // namespace

std::string verdict_text(const Dump& dump, const ThreadWords& threads, const DumpVerdict& verdict,
                         const Terminal& terminal, bool shows_all) {
  const VerdictWords words(dump, threads, verdict);
  const size_t width = std::max<size_t>(terminal.width, 40);
  const auto step_text = [&](const VerdictStep& step) {
    const std::string indent(2 + 2 * std::min(step.depth, kDeepestIndent), ' ');
    std::string text =
        hanging((step.is_behind ? "Behind it: " : "") + words.sentence(step), width, indent);
    // A line of the standard library is shown only for want of any other.
    if (step.place && (step.place->author != Author::Standard || &step == verdict.steps.data()))
      text += place_line(dump.stacks, *step.place, {.width = width}, indent + "  ");
    return text;
  };
  std::string text = terminal.bold(words.summary()) + "\n";
  std::string ending;
  if (const std::string native = words.native_place(); !native.empty())
    ending = hanging("in native code: " + native, width, "    ");
  ending += wrap(advice_on(dump, threads.index(), verdict), std::min(width, kProseWidth), "  ");

  // The first step and the leading one are always shown, and the others in order while they fit.
  std::map<size_t, std::string> shown{{0, step_text(verdict.steps[0])},
                                      {verdict.lead, step_text(verdict.steps[verdict.lead])}};
  size_t lines = 1 + display_width(words.summary()) / width + count_lines(ending) + 1;
  for (const auto& [number, step] : shown) lines += count_lines(step);
  for (size_t i = 0; i < verdict.steps.size(); ++i) {
    if (shown.contains(i)) continue;
    std::string step = step_text(verdict.steps[i]);
    lines += count_lines(step);
    if (lines > kVerdictLines && !shows_all) break;
    shown[i] = std::move(step);
  }
  for (const auto& [number, step] : shown) text += step;
  if (const size_t rest = verdict.steps.size() - shown.size())
    text +=
        "  " + terminal.dim(fmt::format("[{} more; --all shows them]", format_count(rest))) + "\n";
  return text + ending;
}

}  // namespace truestack
