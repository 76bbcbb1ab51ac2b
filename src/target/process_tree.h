#pragma once

#include <unistd.h>

#include <functional>
#include <map>
#include <memory>

#include "os/process/thread_activity.h"

namespace truestack {

// The processes that an engine follows, by pid. `Process` is its kind of TargetProcess.
template <typename Process>
class ProcessTree {
 public:
  using Maker = std::function<std::unique_ptr<Process>(pid_t)>;

  explicit ProcessTree(Maker make) : make_(std::move(make)) {}

  auto begin() const { return processes_.begin(); }
  auto end() const { return processes_.end(); }
  size_t size() const { return processes_.size(); }

  Process* find(pid_t pid) const {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : found->second.get();
  }

  // Null if it is known already, or is ourselves.
  Process* add(pid_t pid) {
    return processes_.contains(pid) || pid == getpid() ? nullptr : &restart(pid);
  }

  // Adds a process and its descendants, unless it is known. `prepare` comes before each is made.
  void follow(pid_t root, const std::function<void(pid_t)>& prepare) {
    visit_family(root, [&](pid_t pid, pid_t /*parent*/) {
      if (processes_.contains(pid)) return false;
      prepare(pid);
      restart(pid);
      return true;
    });
  }

  // For one that has called exec. The old program is dropped first, and iterators stay valid.
  Process& restart(pid_t pid) {
    std::unique_ptr<Process>& process = processes_[pid];
    process.reset();
    return *(process = make_(pid));
  }

  void forget(pid_t pid) { processes_.erase(pid); }

  template <typename Predicate>
  void forget_if(Predicate is_over) {
    std::erase_if(processes_, [&](const auto& entry) { return is_over(*entry.second); });
  }

 private:
  Maker make_;
  std::map<pid_t, std::unique_ptr<Process>> processes_;
};

}  // namespace truestack
