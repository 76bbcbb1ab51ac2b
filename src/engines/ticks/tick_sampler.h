#pragma once

#include <map>
#include <vector>

#include "record/sampler.h"
#include "target/sampled_process.h"

namespace truestack {

// For the pause and peek engines: wakes at each tick, and reads the threads that have run.
class TickSampler final : public Sampler {
 public:
  explicit TickSampler(Session& session) : session_(session) {}

  void follow(pid_t pid, bool thorough) override;
  bool has_exited(pid_t pid) override;
  void look(int64_t now) override;
  int64_t start() override;
  int64_t advance(int64_t end) override;
  void flush(int64_t now, bool is_last) override;
  void renew(ProfileCopier& keep) override;

 private:
  void wait_until(int64_t deadline);
  void sample(int64_t now, Tick tick);

  Session& session_;
  std::map<pid_t, SampledProcess> processes_;
  std::vector<pid_t> found_;
  std::optional<Ticker> ticker_;
  int64_t start_ns_ = 0;
  int64_t rest_until_ns_ = 0;
  int64_t idle_since_ns_ = 0;
  int64_t slept_at_cpu_ns_ = 0;
  uint64_t next_tick_ = 0;
};

}  // namespace truestack
