#include "engines/timer/timer_sampler.h"

#include <fmt/core.h>

#include "agent/timer/kernel.h"

namespace truestack {
namespace {

TimedProcess& timed(PolledProcess& process) { return static_cast<TimedProcess&>(process); }

}  // namespace

std::unique_ptr<PolledProcess> TimerSampler::make_process(pid_t pid, int64_t now) {
  return std::make_unique<TimedProcess>(target(), pid, now, options(), shortfall_);
}

void TimerSampler::welcome(std::unique_ptr<AgentLink> link) {
  std::optional<Program::Heritage> heritage = link->channel().heritage();
  const pid_t pid = link->pid();
  follow(pid);
  PolledProcess* process = processes().find(pid);
  if (!heritage || process == nullptr) return;
  // A fork may not live long enough for its libraries to be listed.
  if (PolledProcess* parent = processes().find(link->channel().parent_pid());
      parent != nullptr && parent->python() != nullptr) {
    const Program::Heritage parents = parent->program().heritage();
    if (parents.identity == heritage->identity) heritage->native = parents.native;
  }
  if (!timed(*process).may_take(*heritage)) process = &restart(*process);
  timed(*process).take(std::move(link), *heritage);
}

void TimerSampler::listen(int64_t now, int64_t end) {
  for (std::unique_ptr<AgentLink>& link : hub_.take_new()) welcome(std::move(link));
  if (start_ns() == 0) return;
  for (const auto& [pid, process] : processes()) timed(*process).drain(start_ns(), end);
  heard_until_ns_ = std::min(now, end) - start_ns();
}

uint64_t TimerSampler::ticks() const {
  static const int64_t kernel_tick_ns = timer::kernel_tick_ns();
  return static_cast<uint64_t>(heard_until_ns_ / std::max(options().period_ns, kernel_tick_ns)) + 1;
}

std::vector<std::string> TimerSampler::omissions() const {
  if (shortfall_.unreadable.count == 0) return {};
  return {fmt::format(
      "waits are missing for {}, which may not be read from outside. Only time on a CPU was "
      "recorded there. 'truestack doctor' tells what forbids reading.",
      shortfall_.unreadable.named())};
}

std::vector<Notice> TimerSampler::warnings(uint64_t /*observations*/) const {
  std::vector<Notice> warnings;
  if (shortfall_.peeked.count != 0) {
    warnings.emplace_back(
        "the timer could not run in {}, so the peek engine read what ran there, and some stacks "
        "may end in [unsure]. The usual causes are a Python that is linked statically or "
        "with dlopen, a start through a setuid program or before the recording, and a sandbox of "
        "its own.",
        shortfall_.peeked.named());
  }
  if (shortfall_.dropped != 0) {
    warnings.emplace_back(
        fmt::format("{} lost because truestack fell behind. Lower the rate, or leave it more CPU "
                    "time.",
                    format_count(shortfall_.dropped, "sample was", "samples were")));
  }
  return warnings;
}

}  // namespace truestack
