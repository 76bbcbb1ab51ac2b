#include "record/books/native_threads.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/process/family_clock.h"

namespace truestack {

void NativeThreads::note_python(pid_t tid) {
  python_.insert(tid);
  clocks_.erase(tid);
}

void NativeThreads::read(pid_t pid, int64_t time_ns) {
  // By this age, the engine has found a thread's Python.
  constexpr int64_t kYouthNs = 100 * kMillisecond;
  if (clocks_.empty() && time_ns < next_search_ns_) return;
  next_search_ns_ = time_ns + std::min(time_ns / 8, 2 * kSecond);

  const std::vector<pid_t> tids = list_ids(fmt::format("/proc/{}/task", pid));
  for (const pid_t tid : tids) {
    if (tid == pid || python_.contains(tid)) continue;
    const std::string schedstat = read_proc(pid, fmt::format("task/{}/schedstat", tid));
    std::string_view numbers = schedstat;
    const auto cpu_ns = static_cast<int64_t>(take_number(numbers));
    if (const auto known = clocks_.find(tid); known != clocks_.end()) {
      known->second.last_ns = std::max(known->second.last_ns, cpu_ns);
      continue;
    }
    const auto stat = ProcessStat::parse(read_proc(pid, fmt::format("task/{}/stat", tid)));
    if (stat && stat->birth_ticks <= ticks_since_boot(kYouthNs))
      clocks_[tid] = {stat->birth_ticks < ticks_since_boot(time_ns) ? cpu_ns : 0, cpu_ns};
  }
  std::erase_if(clocks_, [&](const auto& entry) {
    const bool has_ended = !std::ranges::binary_search(tids, entry.first);
    if (has_ended) ended_ns_ += entry.second.last_ns - entry.second.first_ns;
    return has_ended;
  });
}

int64_t NativeThreads::take(int64_t cpu_ns) {
  int64_t unexplained_ns = ended_ns_ - explained_ns_;
  for (const auto& [tid, clock] : clocks_) unexplained_ns += clock.last_ns - clock.first_ns;
  const int64_t taken = std::clamp<int64_t>(unexplained_ns, 0, cpu_ns);
  explained_ns_ += taken;
  return taken;
}

}  // namespace truestack
