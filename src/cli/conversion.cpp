#include "cli/conversion.h"

#include <fmt/core.h>

#include "formats/common/naming.h"
#include "formats/transform/estimate.h"
#include "formats/transform/losses.h"
#include "formats/transform/omissions.h"

namespace truestack {

// Only a format that marks suspended tasks may have them beside the threads.
std::optional<Mode> mode_held_by(const Format& format) {
  return (format.keeps & kTasks) != 0 ? std::nullopt : std::optional(Mode::Wall);
}

void write_converted(Profile& profile, const Format& format, Sink& writer,
                     const std::function<void(Sink&)>& produce) {
  DetailWatcher watcher(writer);
  produce(watcher);
  if (!profile.info.omissions.empty() && format.keeps != kAllDetails)
    mark_incomplete(profile, format.name);
  if (profile.call_graph && !format.holds_call_graphs) {
    estimate_samples(profile, watcher);
    profile.warnings.push_back(fmt::format(
        "the input has only caller-callee totals, so the stacks are an estimate, marked {}. Each "
        "function's self cost is exact.",
        kEstimatedMarker));
  }
  if (auto losses = watcher.describe_losses(profile, format.name, format.keeps))
    profile.warnings.push_back(std::move(*losses));
  watcher.finish();
}

}  // namespace truestack
