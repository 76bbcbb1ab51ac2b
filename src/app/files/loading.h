#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/selection/selection.h"
#include "app/listener.h"

namespace truestack {

// Which part of a profile to look at, as the user wrote it.
struct FilterOptions {
  std::string mode;  // empty for the profile's own
  std::optional<std::string> from;
  std::optional<std::string> to;
  Filter filter;
  bool with_memory_use = false;  // if they keep all threads and times

  TimeRange range() const;
};

// Files read, merged and filtered.
class LoadedProfile {
 public:
  // With `needs_stacks`, or a filter that does, stacks are estimated for a call graph.
  LoadedProfile(const std::vector<std::string>& paths, const FilterOptions& options,
                bool needs_stacks, const Tell& warn);
  // For one that is not in a file.
  using Read = std::function<void(Profile&, Sink&, const ModeChoice&)>;
  LoadedProfile(const Read& read, const FilterOptions& options, bool needs_stacks,
                const Tell& warn);
  LoadedProfile(const LoadedProfile&) = delete;
  LoadedProfile& operator=(const LoadedProfile&) = delete;

  const Selection& selection() const { return *selection_; }

 private:
  Profile profile_;
  Tally tally_;
  std::optional<Selection> selection_;
};

// Throws Error for a focus that fits nothing in any of the tables. Returns a warning for each
// such pattern to hide.
std::vector<Notice> check_patterns(const StackFilter& filter,
                                   const std::vector<const Stacks*>& tables);

}  // namespace truestack
