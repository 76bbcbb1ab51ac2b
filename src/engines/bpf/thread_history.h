#pragma once

#include "engines/bpf/abi.h"
#include "target/reading_sink.h"

namespace truestack {

// Counts one thread's ticks on a CPU, and its times off it, for the reading that its sink has. All
// times are those of CLOCK_MONOTONIC.
class ThreadHistory {
 public:
  // The sink may be set later.
  ThreadHistory(const std::unique_ptr<ThreadSink>& sink, const ts_control& control)
      : sink_(sink), control_(control) {}

  void add_tick(uint64_t time_ns);
  void add_frameless_tick(uint64_t time_ns);
  void lose(uint64_t ticks, uint64_t time_ns);

  // The reading stands from then on. It may replace another of the same absence.
  void begin_absence(uint64_t left_ns);

  // For a thread that has no frames to show, as while Python shuts down.
  void begin_empty_absence() { is_absence_empty_ = true; }

  // The ticks of an absence that was never observed are lost.
  void end_absence(const ts_absence& absence);

  // For when the end of an absence is not known: it counts as far as it is sure.
  void cut_absence(uint64_t time_ns) { end_absence({time_ns, time_ns, time_ns, 1}); }

  // Counts the standing reading up to a moment at which it was still true.
  void count_absence(uint64_t until_ns, ThreadSink::Counted counted = ThreadSink::Counted::AsRead);

 private:
  int64_t in_order(uint64_t time_ns);
  void weigh_between(uint64_t stride, uint64_t from_ns, uint64_t until_ns,
                     ThreadSink::Counted counted);

  const std::unique_ptr<ThreadSink>& sink_;
  const ts_control& control_;
  bool is_absent_ = false;
  bool is_absence_empty_ = false;
  bool is_absence_counted_ = false;  // in part
  uint64_t next_tick_ = 0;           // the first that the absence has not been counted for
  int64_t latest_ns_ = 0;            // of what was counted, from the start
};

}  // namespace truestack
