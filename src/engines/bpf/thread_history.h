#pragma once

#include "engines/bpf/abi.h"
#include "record/timeline.h"

namespace truestack {

// Turns one thread's ticks on a CPU, and its times off it, into samples. All times are those of
// CLOCK_MONOTONIC.
class ThreadHistory {
 public:
  ThreadHistory(Session& session, const ts_control& control)
      : control_(control), timeline_(session) {}

  void set_thread(ThreadId thread) { timeline_.thread = thread; }

  void add_tick(Observation observation, uint64_t time_ns);
  void lose(uint64_t ticks, uint64_t time_ns);

  // The observation stands from then on. It replaces another of the same absence.
  void begin_absence(const Observation& observation, uint64_t left_ns);

  // For a thread that has no frames to show, as while Python shuts down.
  void begin_empty_absence() { is_absence_empty_ = true; }

  // The ticks of an absence that was never observed are lost.
  void end_absence(const ts_absence& absence);

  // For when the end of an absence is not known: it counts as far as it is sure.
  void cut_absence(uint64_t time_ns) { end_absence({time_ns, time_ns, time_ns}); }

  // Writes the standing observation up to a moment at which it was still true.
  void write_absence(uint64_t until_ns);

  void renew(ProfileCopier& keep) {
    timeline_.renew(keep);
    if (absence_) absence_->renew(keep);
  }

 private:
  int64_t in_order(uint64_t time_ns);

  const ts_control& control_;
  Timeline timeline_;
  std::optional<Observation> absence_;
  bool is_absence_empty_ = false;
  uint64_t next_tick_ = 0;  // the first that the absence has not been written for
  int64_t latest_ns_ = 0;   // of what was written, from the start
};

}  // namespace truestack
