#pragma once

#include "engines/ticks/polled_process.h"
#include "engines/timer/hub.h"
#include "target/process_label.h"

namespace truestack {

// What the timer engine could not do, in all processes of a recording.
struct TimerShortfall {
  SomeProcesses peeked;
  SomeProcesses unreadable;
  uint64_t dropped = 0;
};

// A process whose threads may sample themselves while they run. The rest is done from outside, and
// all of it for a process or a thread from which no samples come.
class TimedProcess final : public PolledProcess {
 public:
  TimedProcess(Target& target, pid_t pid, int64_t now, const TickOptions& options,
               TimerShortfall& shortfall)
      : PolledProcess(target, pid, now, options), shortfall_(shortfall) {}

  // Whether an agent that says this may be in our program, and not in its successor.
  bool may_take(const Program::Heritage& heritage);
  void take(std::unique_ptr<AgentLink> link, const Program::Heritage& heritage);

  // Counts the samples that have come, of those between the two moments.
  void drain(int64_t start_ns, int64_t end_ns);

  void finish(uint64_t next_tick) override;

 private:
  struct Thread final : PolledThread {
    using PolledThread::PolledThread;

    std::optional<int64_t> heard_at_cpu_ns;  // nothing until the next poll after a sample
    uint64_t peeked_ticks = 0;               // since that sample, like the next
    uint64_t peeks = 0;
  };

  std::unique_ptr<TargetThread> make_thread(pid_t tid) override;
  bool is_replaced(int64_t now) override;
  bool may_read() const override { return is_readable_; }
  bool samples_itself(PolledThread& thread) override;
  void note_peek(PolledThread& thread, uint64_t ticks) override;
  void add_sample(const OwnSample& sample, int64_t now);

  TimerShortfall& shortfall_;
  std::unique_ptr<AgentLink> link_;
  int64_t start_ns_ = INT64_MAX;  // as the last drain was told, like the next
  int64_t end_ns_ = 0;
  int64_t drained_ns_ = 0;
  int64_t next_exec_check_ns_ = 0;
  bool is_readable_ = true;
  uint64_t peeks_ = 0;  // that no sample of the same thread has followed
  std::string label_;
};

}  // namespace truestack
