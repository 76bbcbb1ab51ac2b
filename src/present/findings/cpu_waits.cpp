#include <fmt/core.h>

#include "present/findings/wording.h"

namespace truestack::wording {

void add_cpu_waits(const Wording& words, std::vector<Finding>& result) {
  // Every waking takes a moment, even on an idle machine.
  constexpr double kCrowdedShare = 0.2;
  if (!words.findings.runnable) return;
  const auto [total, waiting] = *words.findings.runnable;
  if (!words.matters(waiting, total) || waiting < kCrowdedShare * total) return;
  const std::string title =
      fmt::format("Waiting for a CPU: {}, {} of the time that threads could run",
                  words.amount(waiting), spell_share(waiting, total));
  result.push_back(
      {.kind = "cpu_wait",
       .title = title,
       .sentences =
           {"More threads were ready than the machine, or the program's CPU limit, had "
            "room for. That lengthens whatever code was running.",
            "Run fewer workers, or give them more CPUs. '--mode cpu' leaves this time out."},
       .headline = fmt::format(
           "Threads had no CPU for {} of the time that they could run: the machine was busy.",
           spell_share(waiting, total))});
}

}  // namespace truestack::wording
