#include "app/files/loading.h"

#include <algorithm>

#include "analysis/memory/memory_use.h"
#include "analysis/waits/wait_analysis.h"
#include "app/formats.h"
#include "base/quantity.h"
#include "formats/common/naming.h"
#include "formats/transform/estimate.h"

namespace truestack {

TimeRange FilterOptions::range() const {
  TimeRange times;
  if (from) times.from_ns = parse_duration(*from);
  if (to) times.to_ns = parse_duration(*to);
  if (to && *times.to_ns <= times.from_ns.value_or(0))
    throw Error("{} must be later than {}.", setting("to", *to),
                setting("from", from.value_or("0")));
  return times;
}

LoadedProfile::LoadedProfile(const std::vector<std::string>& paths, const FilterOptions& options,
                             bool needs_stacks, const Tell& warn)
    : LoadedProfile([&](Profile& profile, Sink& sink,
                        const ModeChoice& choice) { read_profiles(paths, profile, sink, choice); },
                    options, needs_stacks, warn) {}

LoadedProfile::LoadedProfile(const Read& read, const FilterOptions& options, bool needs_stacks,
                             const Tell& warn)
    : tally_(profile_.info, options.range()) {
  WaitAnalysis waits(profile_, tally_.range(), {&tally_});
  MemoryAnalysis memory(profile_, {&waits});
  const bool with_memory = options.with_memory_use && tally_.range().is_everything() &&
                           options.filter.threads.empty() && options.filter.processes.empty();
  read(profile_, with_memory ? static_cast<Sink&>(memory) : waits,
       {.name = options.mode,
        .with_tasks = true,
        .with_heap = with_memory,
        .range = tally_.range()});
  for (const Notice& warning : profile_.warnings) warn(warning);
  Filter filter = options.filter;
  if (profile_.call_graph && (needs_stacks || !filter.stacks.is_empty())) {
    estimate_samples(profile_, tally_);
    filter.stacks.hide.emplace_back(kEstimatedMarker);  // every report says so in words
  }
  selection_.emplace(profile_, tally_, filter);
  selection_->findings = waits.conclude(profile_, filter);
  if (with_memory) {
    selection_->memory_use =
        sum_up_memory(profile_, memory.conclude(), filter.stacks, options.mode.empty());
  }
}

std::vector<Notice> check_patterns(const StackFilter& filter,
                                   const std::vector<const Stacks*>& tables) {
  const auto is_found = [&](const std::string& pattern) {
    return std::ranges::any_of(tables,
                               [&](const Stacks* stacks) { return matches_any(pattern, *stacks); });
  };
  const auto complaint = [&](const char* name, const std::string& pattern) {
    const std::string wider = "*" + pattern + "*";
    return Notice("{} '{}' fits no function, file or package. {}", setting(name), pattern,
                  is_found(wider) ? Notice("For part of a name, write '{}'.", wider)
                                  : Notice("{} lists the functions.", listing_of("function")));
  };
  for (const std::string& pattern : filter.focus) {
    if (!is_found(pattern)) throw Error(complaint("focus", pattern));
  }
  std::vector<Notice> warnings;
  for (const std::string& pattern : filter.hide) {
    if (!is_found(pattern)) warnings.push_back(complaint("hide", pattern));
  }
  return warnings;
}

}  // namespace truestack
