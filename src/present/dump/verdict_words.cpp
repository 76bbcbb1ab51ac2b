#include "present/dump/verdict_words.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "analysis/code/plumbing.h"
#include "base/find_last.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "present/text/dump_text.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kNamesInVerdict = 3;

bool are_processes(const DumpIndex& index, const std::vector<int64_t>& tids) {
  return std::ranges::all_of(tids, [&](int64_t tid) { return index[tid].pid == tid; });
}

std::string_view awaited_thing(const Wait& wait) {
  using enum WaitKind;
  if (wait.child != 0) return "a child process";
  if (wait.is_input) return "input";
  switch (wait.kind) {
    case Lock:
    case RLock:
    case ImportLock:
    case FileLock:
    case Semaphore:
      return "a lock";
    case NativeLock:
      return "something in native code";
    case Event:
      return "an Event";
    case Queue:
      return "a queue";
    case Socket:
      return "the other end of a socket";
    case Pipe:
      return "the other end of a pipe";
    case File:
    case Disk:
    case Poll:
      return "I/O";
    case Signal:
      return "a signal";
    case Other:
      return "the kernel";
    default:
      return "another thread";
  }
}

}  // namespace

std::string VerdictWords::summary() const {
  const std::string deadlock = verdict_.is_certain ? "Deadlock: " : "Probable deadlock: ";
  const std::vector<int64_t>& first = verdict_.steps.front().threads;
  const bool by_pid = are_processes(index_, first) &&
                      (first.size() > 1 || verdict_.kind == VerdictKind::ForkedLock);
  const std::string some = by_pid ? format_count(first.size(), "process", "processes")
                                  : format_count(first.size(), "thread", "threads");
  const std::string some_wait = some + (first.size() == 1 ? " waits" : " wait");
  const std::string times =
      verdict_.count == 1 ? "" : fmt::format(" ({} times)", format_count(verdict_.count));
  const std::string none =
      dump_.are_waits_hidden ? "A deadlock can't be ruled out: " : "No deadlock found: ";
  switch (verdict_.kind) {
    case VerdictKind::Crash:
    case VerdictKind::Killed:
      return signal_summary();
    case VerdictKind::Cycle: {
      const auto size = std::ranges::count(verdict_.steps, false, &VerdictStep::is_behind);
      return deadlock +
             (size == 1 ? "a thread waits for itself"
                        : fmt::format("{} threads wait for each other", size)) +
             times;
    }
    case VerdictKind::ForkedLock:
      if (!verdict_.is_certain)
        return deadlock + some_wait + " for a lock that was likely held at fork";
      return fmt::format("{}{} can never go on; most likely a lock was held at fork", deadlock,
                         some);
    case VerdictKind::AbandonedLock:
      return deadlock + some_wait + " for a lock that was never released";
    case VerdictKind::NoOtherThread:
      return "Stuck: " + some_wait + " for another thread, and there is none";
    case VerdictKind::FullPipe:
      return deadlock + "a pipe is full, and its reader waits for the writer" + times;
    case VerdictKind::StarvedPool:
      return deadlock + "all workers of a pool wait for other jobs of the same pool" + times;
    case VerdictKind::LostJob:
      return "Stuck: waiting for a pool's result that will never come" + times;
    case VerdictKind::Stopped:
      return fmt::format("Stopped: process {} is paused by a signal or a debugger",
                         index_[verdict_.lead_thread()].pid);
    case VerdictKind::Pool:
      return pool_summary();
    case VerdictKind::Running:
      return none + "the program is running";
    case VerdictKind::Waiting:
      return none + waiting_summary();
    case VerdictKind::Idle:
      break;
  }
  const bool is_loop = index_.thread(verdict_.lead_thread()).idleness == Idleness::EventLoop;
  return none + (is_loop ? "the event loop is idle" : "the program is idle, and waits for work");
}

std::string VerdictWords::signal_summary() const {
  const DumpProcess& process = dump_.processes.front();
  const FatalSignal& signal = *process.signal;
  const bool is_crash = verdict_.kind == VerdictKind::Crash;
  std::string text =
      fmt::format("{} by {} ({}) in thread {}", is_crash ? "Crash: killed" : "Killed",
                  signal_name(signal.number), strsignal(signal.number), threads_.label(signal.tid));
  if (signal.fault_address) text += fmt::format(", at address {:#x}", *signal.fault_address);
  if (!is_crash) text += fmt::format(", sent by process {}", signal.sender.value_or(0));
  return text;
}

std::string VerdictWords::pool_summary() const {
  const WorkerPool* pool = nullptr;
  for (const VerdictStep& step : verdict_.steps) {
    if (pool == nullptr && !step.threads.empty()) pool = index_.pool_of(step.threads.front());
  }
  std::string text = "Waiting for a pool's result: ";
  size_t seen = 0;
  size_t busy = 0;
  for (const int64_t worker : pool->workers) {
    if (!index_.has(worker)) continue;
    ++seen;
    if (index_.thread(worker).idleness != Idleness::Worker) ++busy;
  }
  if (seen == 0) return text + "its workers are not in this dump";
  const size_t all = pool->workers.size();
  if (busy == all && all > 2) return text + fmt::format("all {} workers are busy", all);
  text += fmt::format("{} of {} {} busy", busy, format_count(all, "worker", "workers"),
                      busy == 1 ? "is" : "are");
  return seen == all ? text : text + fmt::format(", and {} could not be read", all - seen);
}

std::string VerdictWords::waiting_summary() const {
  const auto& [thread, process, pid] = index_[verdict_.lead_thread()];
  if (process == nullptr)
    return fmt::format("the program waits for another one ({})", printable(thread->name));
  if (!thread->wait) return "the program waits";
  if (thread->wait->kind == WaitKind::Sleep && thread->wait->child == 0)
    return "the program sleeps";
  return fmt::format("the program waits for {}", awaited_thing(*thread->wait));
}

std::string VerdictWords::subject(const VerdictStep& step) const {
  const bool by_pid = are_processes(index_, step.threads);
  if (step.threads.size() == 1) {
    const auto& [thread, process, pid] = index_[step.threads.front()];
    if (process == nullptr) return fmt::format("Process {} ({})", pid, printable(thread->name));
    if (process == &dump_.processes.front()) return threads_.label(thread->tid);
    if (!by_pid) return fmt::format("{} in process {}", threads_.label(thread->tid), pid);
    return fmt::format("{} {}", step.are_workers ? "Worker" : "Process", pid);
  }
  std::vector<std::string> names;
  names.reserve(step.threads.size());
  for (const int64_t tid : step.threads) {
    const std::string& name = index_.thread(tid).name;
    names.push_back(by_pid || name.empty() ? std::to_string(tid) : printable(name));
  }
  const std::string_view kind = by_pid ? "processes" : "threads";
  return fmt::format("Each of {} {} ({})", format_count(names.size()),
                     step.are_workers ? "workers" : kind,
                     spell_some(names, by_pid ? kNamesInVerdict : 1));
}

std::string VerdictWords::doing(int64_t tid) const {
  const auto& [thread, process, pid] = index_[tid];
  if (thread->state == DumpState::Stopped) return "is stopped";
  if (thread->state == DumpState::Running) return "is running";
  if (thread->idleness == Idleness::Worker) return "is idle, and waits for a job";
  if (thread->idleness == Idleness::Helper) return "is idle";
  if (thread->idleness == Idleness::EventLoop) return "waits in its event loop for I/O or a timer";
  if (thread->wait) return threads_.wait(tid);
  return process == nullptr ? "is not Python; what it does is not known" : "waits";
}

std::string VerdictWords::sentence(const VerdictStep& step) const {
  if (step.threads.empty()) {
    if (step.tasks.size() == 1) return fmt::format("Task {} awaits", printable(step.tasks[0]));
    return fmt::format("{} tasks await", format_count(step.tasks.size()));
  }
  if (verdict_.kind == VerdictKind::Crash) return subject(step) + " crashed";
  if (verdict_.kind == VerdictKind::Killed) return subject(step) + " got the signal";
  const std::string first = doing(step.threads.front());
  const bool are_equal =
      std::ranges::all_of(step.threads, [&](int64_t tid) { return doing(tid) == first; });
  return fmt::format("{} {}{}", subject(step), first, are_equal ? "" : ", or the like");
}

std::string VerdictWords::native_place() const {
  if (verdict_.kind != VerdictKind::Crash) return "";
  const Stacks& stacks = dump_.stacks;
  std::vector<FunctionId> calls;  // since the last Python frame
  for (const DumpFrame& frame : dump_.processes.front().signal->frames) {
    const FunctionId id = stacks[frame.id].function;
    if (stacks[id].kind == FrameKind::Python) calls.clear();
    if (stacks[id].kind == FrameKind::Native) calls.push_back(id);
  }
  const auto library = [&](FunctionId id) { return base_name(stacks[stacks[id].file]); };
  const auto spell = [&](FunctionId id) {
    return fmt::format("{} ({})", label_of(stacks, id).name, printable(library(id)));
  };
  // The C library is seldom at fault, so what counts is the call into it.
  const FunctionId* caller =
      find_last(calls, [&](FunctionId id) { return !is_c_library(library(id)); });
  if (calls.empty()) return "";
  if (caller == nullptr || caller == &calls.back()) return spell(calls.back());
  return fmt::format("{}, called from {}", spell(*std::next(caller)), spell(*caller));
}

}  // namespace truestack
