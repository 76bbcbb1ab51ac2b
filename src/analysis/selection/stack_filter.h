#pragma once

#include <string>
#include <vector>

#include "analysis/selection/tally.h"
#include "model/stacks.h"

namespace truestack {

// Stands for a stack of which no frame is left.
constexpr std::string_view kHiddenMarker = "[hidden]";

// Chooses samples by their stacks, and takes frames out of them. See pattern.h for the patterns.
struct StackFilter {
  std::vector<std::string> focus;  // keeps the samples that have any of these in their stack
  std::vector<std::string> hide;   // their callers take over their self time
  bool fold_libraries = false;     // hides all but the user's own code
  bool show_plumbing = false;      // which a Selection otherwise folds

  bool is_empty() const { return focus.empty() && hide.empty() && !fold_libraries; }

  // Adds the shortened stacks to `stacks`.
  void apply(Stacks& stacks, std::vector<Tally::Row>& rows) const;
};

// Whether any function of the profile matches.
bool matches_any(std::string_view pattern, const Stacks& stacks);

}  // namespace truestack
