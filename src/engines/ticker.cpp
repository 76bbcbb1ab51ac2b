#include "engines/ticker.h"

#include <algorithm>

#include "base/quantity.h"

namespace truestack {

Tick Ticker::take(int64_t now) {
  const int64_t elapsed = now - start_ns_;
  const auto slot = static_cast<uint64_t>(elapsed / period_ns_);
  // A tick that was drawn at the very end of its slot is always taken in the next.
  Tick tick{.index = slot > next_ + 1 ? slot : next_};
  tick.missed = tick.index - next_;
  // Nanoseconds would be noise that only makes files larger.
  const int64_t slot_start = static_cast<int64_t>(tick.index) * period_ns_;
  tick.time_ns =
      slot_start + std::min(elapsed - slot_start, period_ns_ - 1) / kMicrosecond * kMicrosecond;
  next_ = tick.index + 1;
  draw_deadline();
  return tick;
}

void Ticker::draw_deadline() {
  deadline_ns_ = start_ns_ + static_cast<int64_t>(next_) * period_ns_ +
                 static_cast<int64_t>(random_() % static_cast<uint64_t>(period_ns_));
}

}  // namespace truestack
