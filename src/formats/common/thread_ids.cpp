#include "formats/common/thread_ids.h"

namespace truestack {

ProcessId ThreadFinder::process(int64_t pid) {
  if (pid == 0) return ProcessId::None;
  ProcessId& id = processes_[pid];
  if (id == ProcessId::None) id = profile_.processes.add({.pid = pid});
  return id;
}

ThreadId ThreadFinder::thread(int64_t pid, uint64_t tid, std::string_view name) {
  if (pid == 0 && tid == 0 && name.empty()) return ThreadId::None;
  const StringId name_id = name.empty() ? StringId::None : profile_.stacks.intern(name);
  const uint32_t number = numbers_.number(pid, tid, tid == 0 ? name_id : StringId::None);
  if (number == threads_.size()) {
    threads_.push_back(profile_.threads.add(
        {.process = process(pid), .tid = tid, .is_main = pid > 0 && std::cmp_equal(pid, tid)}));
  }
  if (name_id != StringId::None) profile_.threads[threads_[number]].name = name_id;
  return threads_[number];
}

uint64_t DistinctNumbers::claim(uint64_t wanted, uint64_t scope) {
  while (wanted == 0 || !taken_.emplace(scope, wanted).second) wanted = next_++;
  return wanted;
}

uint64_t PidNumbers::of(const Profile& profile, ProcessId process) {
  const int64_t pid = profile.processes[process].pid;
  return pid > 0 ? static_cast<uint64_t>(pid) : unknown_.number(process) + uint64_t{1};
}

}  // namespace truestack
