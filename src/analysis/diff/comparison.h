#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "analysis/diff/matching.h"
#include "analysis/diff/noise.h"
#include "analysis/selection/selection.h"

namespace truestack {

// What a difference between two profiles is worth.
enum class Evidence : uint8_t {
  Exact,     // counts, which repeat
  Sampled,   // judged against sampling noise
  Measured,  // one measurement, whose noise is not known
};

std::string_view name_of(Evidence evidence);

struct FunctionChange {
  Match match;
  Change self;
  Change total;
  std::array<std::optional<uint64_t>, 2> calls;
};

// All calls from one function to another, wherever they are made.
struct CallChange {
  size_t caller = 0;  // both index the comparison's functions
  size_t callee = 0;
  Change total;
  std::array<std::optional<uint64_t>, 2> calls;
};

// Two selections in one unit. Index 0 is before, 1 is after.
struct Comparison {
  std::array<const Selection*, 2> sides{};
  Measure measure;
  std::array<double, 2> scales{};  // take each side's weights to that unit
  Sampling sampling;               // in that unit, if sampled
  Evidence evidence = Evidence::Exact;
  Change total;
  std::vector<FunctionChange> functions;  // largest difference of self first
  std::vector<CallChange> edges;          // only of counts; largest difference first
  std::vector<std::string> warnings;

  const std::vector<std::string>& omissions(size_t side) const {
    return sides.at(side)->profile.info.omissions;
  }
  bool is_incomplete() const { return !omissions(0).empty() || !omissions(1).empty(); }

  // A matched function as it is after or, if it is gone, as it was before.
  std::pair<const Stacks&, FunctionId> latest(const Match& match) const {
    const size_t side = match[1].empty() ? 0 : 1;
    return {sides.at(side)->profile.stacks, match.at(side).front()};
  }
};

// With `as_shares`, each side is scaled to a total of 100 percent.
// Throws Error if the units can't be compared.
Comparison compare(const Selection& before, const Selection& after, bool as_shares);

// Limits on growth, as fractions.
struct Gate {
  std::optional<double> total;
  std::optional<double> function;  // of its self
  double function_floor = 0;       // less growth than this, in the comparison's unit, passes

  bool is_set() const { return total || function; }
};

struct GateResult {
  bool total_failed = false;
  bool total_undecided = false;  // above the limit, but within noise
  bool is_incomplete = false;    // a side has omissions, so what grew can't be known
  std::vector<const FunctionChange*> failed_functions;

  bool failed() const { return total_failed || is_incomplete || !failed_functions.empty(); }
};

// Throws Error if the comparison can't answer.
GateResult check_gate(const Comparison& comparison, const Gate& gate);

}  // namespace truestack
