#include "present/dump/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "model/dump_frames.h"

namespace truestack {
namespace {

std::string advice_on_crash(const FatalSignal& signal) {
  constexpr uint64_t kFirstPage = 4096;
  const std::string variables = " --locals shows the variables of that line.";
  if (signal.number == SIGABRT) {
    return "The program ended itself, as os.abort(), a failed assertion or a damaged heap does. "
           "Look for the reason in the last lines of its standard error.";
  }
  if (signal.number == SIGILL) {
    return "Native code reached an instruction that this CPU can't run. Check that its library was "
           "built for this CPU.";
  }
  if (signal.number == SIGBUS) {
    return "Memory could not be reached. Check for a mapped file that was cut short, and for a "
           "full /dev/shm.";
  }
  if (signal.number == SIGFPE) return "Native code most likely divided by zero." + variables;
  if (signal.number != SIGSEGV) return "See signal(7) for what raises this signal." + variables;
  const bool is_null = signal.fault_address.value_or(kFirstPage) < kFirstPage;
  std::string cause = is_null ? "Native code used a null pointer."
                              : "Native code used a bad address, or ran out of stack.";
  if (signal.sender)
    cause = "The process raised the signal itself, as faulthandler does after a bad access.";
  return cause +
         " Check what that line passes to it: --locals shows the variables. If they are right, "
         "suspect the native library.";
}

std::string advice_on_cycle(const DumpIndex& index, const DumpVerdict& verdict) {
  const auto any = [&](WaitKind kind) {
    return std::ranges::any_of(verdict.steps, [&](const VerdictStep& step) {
      return !step.is_behind && index.thread(step.threads.front()).wait->kind == kind;
    });
  };
  std::string text = "To fix it, make every thread take these locks in the same order.";
  if (std::ranges::count(verdict.steps, false, &VerdictStep::is_behind) == 1)
    text = "To fix it, release the lock first, or use an RLock.";
  if (any(WaitKind::Join) || any(WaitKind::Future))
    text = "To fix it, don't wait for a thread that in turn needs the waiting one.";
  if (any(WaitKind::Gil)) text = "To fix it, native code must release the GIL before it waits.";
  if (verdict.is_certain) return text;
  return text + " It is only probable because " +
         (any(WaitKind::Lock)
              ? "a plain Lock doesn't record its holder, and any thread may release it."
              : "the holder of a native mutex is inferred.");
}

std::string advice_on_lost_job(const WorkerPool& pool) {
  if (pool.fault == WorkerPool::Fault::Terminated) {
    return "The pool has been terminated, as it is at the end of its with block. To fix it, get "
           "the results inside that block.";
  }
  if (pool.fault == WorkerPool::Fault::NoCollector) {
    return "The pool's thread that collects results has died; look for its traceback on standard "
           "error. Usually a callback raised, or a result or exception could not be unpickled.";
  }
  return fmt::format(
      "No worker has the job, so most likely one died with it: {}. This pool doesn't notice that. "
      "To get an error instead, use concurrent.futures.{}PoolExecutor.",
      pool.has_processes ? "by a crash, sys.exit() or the out-of-memory killer (see dmesg)"
                         : "by sys.exit(), for example",
      pool.has_processes ? "Process" : "Thread");
}

std::string advice_on_wait(const DumpIndex::Entry& lead) {
  const Wait& wait = *lead.thread->wait;
  const std::string timeout = wait.is_timed == true ? "." : ", and give the call a timeout.";
  const bool is_forked = lead.process != nullptr && lead.process->is_forked;
  if (wait.child != 0) return "Look at what that process is doing" + timeout;
  if (wait.is_input) return "It goes on when its standard input has data or is closed.";
  switch (wait.kind) {
    case WaitKind::Socket:
      return "It goes on when the other end does. Check that service" + timeout;
    case WaitKind::Pipe:
      if (wait.is_writing) return "The pipe is full. Whoever has its other end must read from it.";
      return "It goes on when someone writes to the pipe, or all close its writing end.";
    case WaitKind::Lock:
      return is_forked ? "This process was forked, so the lock may have been held at the fork."
                       : "Look for a path that takes this lock and doesn't release it.";
    case WaitKind::Semaphore:
      return "Look for whoever took it and has not released it, such as a process that was killed.";
    case WaitKind::Queue:
      return "That is normal while there is no work. Otherwise, check the other side of the queue.";
    case WaitKind::Event:
    case WaitKind::Condition:
    case WaitKind::Barrier:
    case WaitKind::Future:
      return "If this wait should have ended, check the thread that is meant to end it.";
    case WaitKind::NativeLock:
    case WaitKind::Other:
      return lead.process == nullptr ? "" : "Add --native to see which native code waits.";
    case WaitKind::Disk:
    case WaitKind::File:
      return "Check the file, device or connection that it waits for.";
    default:
      return "";
  }
}

std::string advice_on_situation(const Dump& dump, const DumpIndex& index,
                                const DumpVerdict& verdict) {
  const DumpIndex::Entry& lead = index[verdict.lead_thread()];
  const DumpThread& thread = *lead.thread;
  const std::string again =
      dump.is_core
          ? ""
          : "A dump shows one moment: if it is the same next time, that is where it hangs.";
  if (thread.idleness == Idleness::EventLoop) {
    return "That is normal when there is no work. If something hangs, it is a task that awaits "
           "what doesn't come: --tasks shows each with all its awaits.";
  }
  if (thread.idleness == Idleness::Server) return "That is normal for a server without requests.";
  if (thread.state == DumpState::Running && lead.process != nullptr && !dump.is_core) {
    return fmt::format(
        "One look can't tell a long job from an endless loop. To see where the time goes, run: "
        "truestack top -p {}",
        dump.processes.front().pid);
  }
  if (index.pool_of(thread.tid) != nullptr)
    return dump.is_core
               ? "A core holds one process. To see the workers too, use dump -p while it runs."
               : again;
  if (is_in_call(dump.stacks, index.thread(verdict.steps[0].threads[0]), "threading.py",
                 "_shutdown") &&
      verdict.kind != VerdictKind::Pool)
    return "The main thread has finished, but Python waits for all other threads before it exits. "
           "Tell them to stop, or start them with daemon=True.";
  if (is_in_call(dump.stacks, thread, "asyncio/base_events.py", "_run_once") && thread.wait)
    return "This call blocks the event loop, so no other task runs. Await it, or move it to "
           "asyncio.to_thread().";
  if (is_in_call(dump.stacks, thread, "trio/_core/_run.py", "unrolled_run") && thread.wait)
    return "This call blocks the event loop, so no other task runs. Await it, or move it to "
           "trio.to_thread.run_sync().";
  if (lead.process != nullptr && lead.process->suspended_greenlets != 0 && thread.wait &&
      thread.idleness == Idleness::None)
    return "No other greenlet of this thread runs until this call returns. Under gevent or "
           "eventlet, patch before any other import, or move it to a thread pool.";
  std::string advice = thread.wait && thread.idleness == Idleness::None ? advice_on_wait(lead) : "";
  if (lead.process == nullptr && advice.empty())
    advice = "Check why that program has not finished.";
  return advice.empty() || again.empty() ? advice + again : advice + " " + again;
}

}  // namespace

std::string advice_on(const Dump& dump, const DumpIndex& index, const DumpVerdict& verdict) {
  const auto& [thread, process, pid] = index[verdict.lead_thread()];
  switch (verdict.kind) {
    case VerdictKind::Crash:
      return advice_on_crash(*process->signal);
    case VerdictKind::Killed:
      return "It didn't crash by itself. A watchdog may send this signal to a program that hangs.";
    case VerdictKind::Cycle:
      return advice_on_cycle(index, verdict);
    case VerdictKind::ForkedLock:
      return fmt::format(
          "A fork copies a held lock{} but not the thread that would release it. To fix it, start "
          "processes before any thread, or with multiprocessing's \"spawn\" method. If it was not "
          "held at the fork, the child has failed to release it.",
          thread->wait->kind == WaitKind::NativeLock ? " (print and logging take one too)" : "");
    case VerdictKind::AbandonedLock:
      return "Whoever took it has ended or gone on without releasing it. To fix it, take the lock "
             "only in with blocks, which release it even after an exception.";
    case VerdictKind::NoOtherThread:
      if (process->is_forked)
        return "A fork copies no other threads, and a queue.Queue or a thread pool doesn't reach "
               "across processes. Use a multiprocessing.Queue, and make pools in the process that "
               "uses them.";
      return "Only a signal can end this wait. Check whether the thread that should end it was "
             "started, or has died of an exception.";
    case VerdictKind::FullPipe:
      if (is_in_call(dump.stacks, *thread, "multiprocessing/queues.py", "_feed"))
        return "A process can't exit until all that it has put on a queue is read. To fix it, get "
               "the items before you join it.";
      return "To fix it, read while the child runs: use communicate() or subprocess.run() in place "
             "of wait(), read() and write().";
    case VerdictKind::StarvedPool:
      return "No worker is free to run those jobs. To fix it, don't wait inside a job for another "
             "one, or give the inner jobs a pool of their own.";
    case VerdictKind::LostJob:
      return advice_on_lost_job(*index.pool_of(thread->tid));
    case VerdictKind::Stopped:
      return fmt::format("To let it go on, leave the debugger or run: kill -CONT {}", pid);
    default:
      return advice_on_situation(dump, index, verdict);
  }
}

}  // namespace truestack
