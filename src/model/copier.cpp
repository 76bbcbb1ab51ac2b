#include "model/copier.h"

#include <utility>

namespace truestack {
namespace {

template <typename Id, typename Copy>
Id copy_once(std::unordered_map<Id, Id>& copies, Id id, Copy copy) {
  if (id == Id::None) return id;
  const auto known = copies.find(id);
  return known != copies.end() ? known->second : copies.emplace(id, copy()).first->second;
}

template <typename Id>
void renumber(std::unordered_map<Id, Id>& copies, const std::unordered_map<Id, Id>& renewed) {
  for (const auto& [old, copy] : std::exchange(copies, {})) {
    if (const auto kept = renewed.find(old); kept != renewed.end()) copies[kept->second] = copy;
  }
}

}  // namespace

StringId ProfileCopier::operator()(StringId id) { return to_.stacks.intern(from_.stacks[id]); }

FunctionId ProfileCopier::operator()(FunctionId id) {
  return copy_once(functions_, id, [&] {
    Function function = from_.stacks[id];
    function.name = (*this)(function.name);
    function.file = (*this)(function.file);
    return to_.stacks.intern(function);
  });
}

FrameId ProfileCopier::operator()(FrameId id) {
  return copy_once(frames_, id, [&] {
    Frame frame = from_.stacks[id];
    frame.function = (*this)(frame.function);
    frame.source_file = (*this)(frame.source_file);
    return to_.stacks.intern(frame);
  });
}

StackId ProfileCopier::operator()(StackId id) {
  if (index_of(id) >= stacks_.size()) stacks_.resize(from_.stacks.stack_count());
  for (; id != StackId::None && stacks_[index_of(id)] == StackId::None;
       id = from_.stacks[id].caller)
    uncopied_.push_back(id);
  StackId copy = stacks_[index_of(id)];
  for (; !uncopied_.empty(); uncopied_.pop_back()) {
    copy = to_.stacks.push(copy, (*this)(from_.stacks[uncopied_.back()].frame));
    stacks_[index_of(uncopied_.back())] = copy;
  }
  return copy;
}

ProcessId ProfileCopier::operator()(ProcessId id) {
  return copy_once(processes_, id, [&] {
    Process process = from_.processes[id];
    process.command = (*this)(process.command);
    process.python_version = (*this)(process.python_version);
    return to_.processes.add(process);
  });
}

ThreadId ProfileCopier::operator()(ThreadId id) {
  return copy_once(threads_, id, [&] {
    Thread thread = from_.threads[id];
    thread.process = (*this)(thread.process);
    thread.name = (*this)(thread.name);
    return to_.threads.add(thread);
  });
}

TaskId ProfileCopier::operator()(TaskId id) {
  return copy_once(tasks_, id, [&] {
    Task task = from_.tasks[id];
    task.name = (*this)(task.name);
    return to_.tasks.add(task);
  });
}

void ProfileCopier::update_names() {
  for (const auto& [id, copy] : processes_) {
    to_.processes[copy].command = (*this)(from_.processes[id].command);
    to_.processes[copy].python_version = (*this)(from_.processes[id].python_version);
  }
  for (const auto& [id, copy] : threads_) to_.threads[copy].name = (*this)(from_.threads[id].name);
}

void ProfileCopier::follow(const ProfileCopier& renewal) {
  functions_.clear();
  frames_.clear();
  stacks_.clear();
  renumber(processes_, renewal.processes_);
  renumber(threads_, renewal.threads_);
  renumber(tasks_, renewal.tasks_);
}

}  // namespace truestack
