#include "engines/ticks/visits.h"

#include <algorithm>

#include "os/self/clock.h"
#include "target/cpu_visit.h"

namespace truestack {
namespace {

constexpr int kVisitsPerUnsurePeek = 300;

// A move takes some 25 microseconds, so the start of each run between two sleeps is never seen.
constexpr int64_t kShortestRunNs = kMillisecond;
constexpr int64_t kJudgedAfterCpuNs = 20 * kMillisecond;

// On a busy machine a move can take milliseconds, for which all other threads go unread.
constexpr int64_t kRestPerMoveTime = 10;
constexpr int64_t kMostSavedRestNs = 300 * kMillisecond;

}  // namespace

bool Visits::try_one(ThreadActivity& activity, Target& target) {
  if (wanted_ == 0 || activity.state() != RunState::Running || !activity.has_counters() ||
      !runs_long(activity))
    return false;
  const int64_t start = now_ns();
  if (start < target.next_visit_ns) return false;
  if (!visit_cpu_of(activity)) {
    wanted_ = 0;
    return false;
  }
  --wanted_;
  target.next_visit_ns = std::max(target.next_visit_ns, start - kMostSavedRestNs) +
                         (now_ns() - start) * kRestPerMoveTime;
  return true;
}

void Visits::note_reading(const Reading& reading) {
  if (reading.state == RunState::Running &&
      std::ranges::any_of(reading.stacks, &ThreadStack::is_unsure))
    wanted_ = kVisitsPerUnsurePeek;
}

bool Visits::runs_long(const ThreadActivity& activity) {
  const int64_t used_ns = activity.cpu_time_ns() - cpu_ns_;
  if (used_ns < kJudgedAfterCpuNs) return runs_long_;
  runs_long_ = static_cast<int64_t>(activity.sleeps() - sleeps_) <= used_ns / kShortestRunNs;
  cpu_ns_ = activity.cpu_time_ns();
  sleeps_ = activity.sleeps();
  return runs_long_;
}

}  // namespace truestack
