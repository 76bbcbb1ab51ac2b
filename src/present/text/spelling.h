#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/measure.h"
#include "present/text/terminal.h"

namespace truestack {

// How reports spell things. All results are safe to print.

std::string spell_share(double part, double whole);  // "12.5%", "<0.1%"
std::string spell_time(int64_t nanoseconds);         // "1.25 s"

// "1.25 s", "12.50%", or "1,234" where the unit is said elsewhere.
std::string spell_number(const Measure& measure, double weight);

// "1.25 s", "12.50%", "1,234 opcodes".
std::string spell_amount(const Measure& measure, double weight);

std::string_view title_of(Mode mode);  // "On CPU"

// Relative to the current folder if inside it.
std::string spell_path(const std::string& path, int32_t line = kUnknown);

// The file and its folder.
std::string last_of_path(const std::string& path);

// Cut to fit one line.
std::string spell_command(const std::string& command, size_t width);

// A name, and where it is found. Without a name, the place is the name.
struct Label {
  std::string name;
  std::string place;
  std::string short_place;  // if not empty, what text shows instead

  const std::string& shortest_place() const { return short_place.empty() ? place : short_place; }
};

// At `line`, or else where the function is defined. A marker of CPU time has its meaning there.
Label label_of(const Stacks& stacks, FunctionId id, std::optional<int32_t> line = std::nullopt);

// "handle (app.py:12)"
std::string spell_frame(const Stacks& stacks, FrameId id);

// The label in `width` columns, the name padded to `name_width`. The name is kept whole before the
// place is, and the place's end before its start.
std::string fit(const Label& label, const Terminal& terminal, size_t width, size_t name_width = 0);

// `text` broken at spaces into lines that each start with `prefix`.
std::string wrap(std::string_view text, size_t width, std::string_view prefix = "");
std::string wrap_bold(std::string_view text, const Terminal& terminal);

// The same, broken only between the pieces.
std::string wrap_pieces(const std::vector<std::string>& pieces, size_t width,
                        std::string_view prefix = "");

// No more than `count` of them.
template <typename T>
std::span<const T> first_of(const std::vector<T>& items, size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// With the remedies as options of the command line. The result is not yet safe to print.
std::string worded(const Notice& notice);

}  // namespace truestack
