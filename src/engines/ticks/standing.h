#pragma once

#include <optional>

#include "engines/ticker.h"
#include "target/reading_sink.h"

namespace truestack {

// A thread that is off the CPUs can't change, so its reading stands, at no cost per tick.
class Standing {
 public:
  explicit Standing(int64_t period_ns) : period_ns_(period_ns) {}

  void begin(const Tick& tick) { first_ = tick; }
  bool has_begun() const { return first_.has_value(); }

  // That it has covered before tick `end`.
  uint64_t uncounted_ticks(uint64_t end) const {
    return first_ && end > first_->index ? end - first_->index : 0;
  }

  void count(ThreadSink& sink, uint64_t end) {
    const uint64_t ticks = uncounted_ticks(end);
    if (ticks == 0) return;
    sink.count(ticks, first_->time_ns, ThreadSink::Counted::AsRead);
    first_->index = end;
    first_->time_ns += static_cast<int64_t>(ticks) * period_ns_;
  }

  void end(ThreadSink& sink, uint64_t end) {
    count(sink, end);
    first_.reset();
  }

 private:
  int64_t period_ns_;
  std::optional<Tick> first_;
};

}  // namespace truestack
