#pragma once

#include <vector>

#include "engines/sampler.h"
#include "engines/ticks/polled_process.h"
#include "target/process_tree.h"

namespace truestack {

// For the pause and peek engines: wakes at each tick, and reads the threads that have run.
class TickSampler final : public Sampler {
 public:
  TickSampler(Target& target, int64_t period_ns, bool pauses);

  void follow(pid_t pid) override;
  bool has_exited(pid_t pid) override;
  void look(int64_t now) override;
  int64_t start() override;
  int64_t advance(int64_t end) override;
  void flush(int64_t now, bool is_last) override;
  uint64_t ticks() const override { return ticks_; }

 private:
  void look_at(PolledProcess& process);
  void wait_until(int64_t deadline);
  void sample(int64_t now, Tick tick);

  Tracer& tracer_;
  int64_t period_ns_;
  ProcessTree<PolledProcess> processes_;
  std::vector<pid_t> found_;
  std::optional<Ticker> ticker_;
  int64_t start_ns_ = 0;
  int64_t rest_until_ns_ = 0;
  int64_t idle_since_ns_ = 0;
  int64_t slept_at_cpu_ns_ = 0;
  uint64_t next_tick_ = 0;
  uint64_t ticks_ = 0;
  int64_t look_ns_ = 0;  // of the latest look
};

}  // namespace truestack
