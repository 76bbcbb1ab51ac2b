#pragma once

#include <vector>

#include "engines/cpu_budget.h"
#include "engines/idle_watch.h"
#include "engines/sampler.h"
#include "engines/ticks/polled_process.h"
#include "target/process_tree.h"

namespace truestack {

// For the peek and pause engines: wakes at each tick, and reads the threads that have run. When its
// budget has run out it passes over some ticks, and the next reading stands for those too.
class TickSampler : public Sampler {
 public:
  TickSampler(Target& target, const TickOptions& options);

  void follow(pid_t pid) override;
  bool has_exited(pid_t pid) override;
  void look(int64_t now) override;
  int64_t start() override;
  int64_t advance(int64_t end) override;
  void flush(int64_t now, bool is_last) override;
  uint64_t ticks() const override { return ticks_; }

 protected:
  Target& target() const { return target_; }
  const TickOptions& options() const { return options_; }
  const ProcessTree<PolledProcess>& processes() const { return processes_; }
  int64_t start_ns() const { return start_ns_; }  // 0 before the start

  // For a process that has called exec.
  PolledProcess& restart(PolledProcess& process);

 private:
  virtual std::unique_ptr<PolledProcess> make_process(pid_t pid, int64_t now);
  virtual void sleep(int64_t deadline) { sleep_until(deadline); }

  // These two are for an engine that also gets samples in another way.
  virtual bool has_news() { return false; }
  virtual void listen(int64_t /*now*/, int64_t /*end*/) {}

  // Whether all samples come from our readings, so that more of them are worth an idle CPU.
  virtual bool reads_running_threads() const { return true; }

  void look_at_all(int64_t now);
  void look_at(PolledProcess& process);
  void wait_until(int64_t deadline);
  void read(int64_t now, const std::optional<Tick>& tick, int64_t waking_cost_ns);
  void sample(int64_t now, Tick tick);

  Target& target_;
  TickOptions options_;
  ProcessTree<PolledProcess> processes_;
  std::vector<pid_t> found_;
  std::optional<Ticker> ticker_;
  CpuBudget budget_;
  IdleWatch idle_;
  int64_t start_ns_ = 0;
  int64_t rest_until_ns_ = 0;
  int64_t idle_since_ns_ = 0;
  int64_t slept_at_cpu_ns_ = 0;
  uint64_t next_tick_ = 0;
  uint64_t ticks_ = 0;
  int64_t look_ns_ = 0;  // of the latest look
};

}  // namespace truestack
