#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/memory/memory_analysis.h"
#include "analysis/overview/own_lines.h"
#include "analysis/selection/sieve.h"

namespace truestack {

// A profile's memory in terms of the user's own lines, with all modes side by side.
struct MemoryUse {
  // The modes, and what was gained in the span of `heap_growth`.
  enum Column : uint8_t { kPeak, kHeld, kAllocated, kTouched, kGained };
  using Bytes = std::array<double, kGained + 1>;  // by column

  static Column column_of(Mode mode) {
    return static_cast<Column>(static_cast<int>(mode) - static_cast<int>(Mode::Peak));
  }

  struct Line {
    OwnLine line;  // as the column has it of which it is the largest share
    Bytes bytes{};
  };
  struct Marker {
    FunctionId function{};
    Bytes bytes{};
  };

  // The largest of a column, if any line has bytes in it.
  const Line* largest(Column column) const;

  // The mode to tell first, ahead of time. Without one, only kGained is filled.
  std::optional<Mode> lead;
  Bytes totals{};
  std::vector<Line> lines;
  std::vector<Marker> markers;
  Bytes outside{};                    // what libraries asked for by themselves
  std::vector<std::string> packages;  // the main ones of those
  std::optional<int64_t> peak_ns;
  std::optional<SteadyGrowth> heap_growth;
  std::vector<ResidentGrowth> resident_growth;
};

// Of the filter, only that on stacks applies. With `may_lead`, memory goes ahead of time if the
// profile has both.
std::shared_ptr<const MemoryUse> sum_up_memory(Profile& profile, const MemoryFindings& findings,
                                               const StackFilter& filter, bool may_lead);

}  // namespace truestack
