#include "record/survivors.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "target/process_label.h"

namespace truestack {

bool Survivors::has_waited_enough(int64_t waited_ns) {
  constexpr int64_t kShortestWaitNs = 250 * kMillisecond;
  constexpr int64_t kLongestWaitNs = 2 * kSecond;  // on a busy machine, even exiting takes long
  constexpr int64_t kLookEveryNs = 20 * kMillisecond;
  if (waited_ns < std::max(kShortestWaitNs, next_look_ns_)) return false;
  next_look_ns_ = waited_ns + kLookEveryNs;

  std::vector<std::string> names;
  for (const ProgramAccount* account : books_.python_processes()) {
    const auto stat = ProcessStat::parse(read_proc(account->pid, "stat"));
    if (!stat || stat->is_zombie) continue;
    if (stat->is_busy && waited_ns < kLongestWaitNs) return false;
    names.push_back(label_of_process(account->pid, account->command));
  }
  names_ = std::move(names);
  return true;
}

std::optional<std::string> Survivors::describe() const {
  constexpr size_t kMostNamed = 3;
  if (names_.empty()) return std::nullopt;
  std::vector<std::string> named = names_;
  if (named.size() > kMostNamed) {
    named.resize(kMostNamed);
    named.push_back(fmt::format("and {} more", names_.size() - kMostNamed));
  }
  const bool is_one = names_.size() == 1;
  return fmt::format("Python {} {} {} still running when the recording ended.",
                     is_one ? "process" : "processes", fmt::join(named, ", "),
                     is_one ? "was" : "were");
}

}  // namespace truestack
