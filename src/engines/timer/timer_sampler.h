#pragma once

#include "engines/ticks/tick_sampler.h"
#include "engines/timer/timed_process.h"

namespace truestack {

// For the timer engine: as peek, but running threads are left to the agent wherever that reports.
class TimerSampler final : public TickSampler {
 public:
  TimerSampler(Target& target, const TickOptions& options, AgentHub& hub)
      : TickSampler(target, options), hub_(hub) {}

  uint64_t ticks() const override;
  std::vector<std::string> omissions() const override;
  std::vector<Notice> warnings(uint64_t observations) const override;

 private:
  std::unique_ptr<PolledProcess> make_process(pid_t pid, int64_t now) override;
  void sleep(int64_t deadline) override { hub_.wait_until(deadline); }
  bool has_news() override { return hub_.has_news(); }
  void listen(int64_t now, int64_t end) override;
  bool reads_running_threads() const override { return false; }
  void welcome(std::unique_ptr<AgentLink> link);

  AgentHub& hub_;
  TimerShortfall shortfall_;
  int64_t heard_until_ns_ = 0;  // from the start
};

}  // namespace truestack
