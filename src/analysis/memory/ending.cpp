#include "analysis/memory/ending.h"

#include <cmath>

#include "base/quantity.h"

namespace truestack {

void Ending::note_life(ProcessId process) {
  if (index_of(process) >= is_known_.size()) is_known_.resize(index_of(process) + 1);
  if (!is_known_[index_of(process)]) last_end_ns_.reset();
  is_known_[index_of(process)] = true;
}

bool Ending::is_broken(int64_t time_ns, ProcessId process, uint64_t alive_bytes) const {
  constexpr double kIdleShare = 0.1;
  constexpr double kIdleBytes = 2e6;
  // A helper, such as multiprocessing's, ends only when its parent has finished cleaning up.
  const bool is_orphan =
      process != ProcessId::None && ended_pids_.contains(profile_.processes[process].parent_pid);
  const int64_t longest_pause_ns = (is_orphan ? 30 : 2) * kSecond;
  if (!last_end_ns_ || time_ns - *last_end_ns_ > longest_pause_ns || alive_bytes > first_bytes_)
    return true;
  const auto alive = static_cast<double>(alive_bytes);
  const double change =
      alive + static_cast<double>(left_bytes_) - static_cast<double>(first_bytes_);
  return std::abs(change) > kIdleBytes + kIdleShare * alive;
}

bool Ending::moves_to(int64_t time_ns, ProcessId process, uint64_t alive_bytes) {
  const bool moves = is_broken(time_ns, process, alive_bytes);
  if (moves) {
    first_bytes_ = alive_bytes;
    left_bytes_ = 0;
    ended_pids_.clear();
  }
  last_end_ns_ = time_ns;
  if (const int64_t pid = profile_.processes[process].pid; pid != 0) ended_pids_.insert(pid);
  return moves;
}

}  // namespace truestack
