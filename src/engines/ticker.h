#pragma once

#include <cstdint>
#include <random>

namespace truestack {

struct Tick {
  uint64_t index = 0;
  uint64_t weight = 1;          // the ticks that it stands for, of which it is the last
  uint64_t missed = 0;          // just before those
  int64_t time_ns = 0;          // from the start; within the tick's own slot
  int64_t idle_ns = 0;          // for which the sampler did nothing before it
  int64_t slept_at_cpu_ns = 0;  // the sampler's CPU time when it last went to sleep
};

// Divides time into slots of one period, with a tick at a random moment in each, so that a
// periodic program can't fall into step. A late sampler skips ticks; it never bursts to catch up.
// Tick 0 is the caller's, at the start.
class Ticker {
 public:
  Ticker(int64_t period_ns, int64_t start_ns, uint64_t seed)
      : period_ns_(period_ns), start_ns_(start_ns), random_(seed) {
    draw_deadline();
  }

  int64_t deadline_ns() const { return deadline_ns_; }

  // `now` is at or after the deadline.
  Tick take(int64_t now);

 private:
  void draw_deadline();

  int64_t period_ns_;
  int64_t start_ns_;
  uint64_t next_ = 1;
  int64_t deadline_ns_ = 0;
  std::mt19937_64 random_;
};

}  // namespace truestack
