#include <fmt/core.h>

#include "base/quantity.h"
#include "present/findings/wording.h"

namespace truestack::wording {

void add_losses(const Wording& words, std::vector<Finding>& result) {
  constexpr double kDistortingShare = 0.1;
  constexpr int64_t kShortestRecordingNs = 2 * kSecond;
  const Info& info = words.profile.info;
  if (info.engine.empty() || !info.quality.observations || info.duration_ns < kShortestRecordingNs)
    return;
  const auto lost = static_cast<double>(info.quality.lost.value_or(0));
  const double due = lost + static_cast<double>(*info.quality.observations);
  if (lost == 0 || lost < kDistortingShare * due) return;
  const std::string title =
      fmt::format("Lost samples: {} of the recording's", spell_share(lost, due));
  const std::string remedy = info.engine == "bpf"
                                 ? "Lower -r."
                                 : "Lower -r, or use --engine bpf, which needs no free CPU.";
  result.push_back(
      {.kind = "lost",
       .title = title,
       .sentences =
           {"The sampler could not keep up. Threads that run lose the most, so their times "
            "are too low, and the share of waiting is too high.",
            remedy},
       .headline = fmt::format("{} of samples were lost, so CPU time is too low. {}",
                               spell_share(lost, due), remedy)});
}

}  // namespace truestack::wording
