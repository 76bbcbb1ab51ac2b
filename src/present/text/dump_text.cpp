#include "present/text/dump_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/grouping.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/dump/stack_text.h"
#include "present/dump/verdict_text.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kMostNames = 8;

std::string hint_at_tasks(const std::vector<const DumpProcess*>& group) {
  size_t greenlets = 0;
  size_t tasks = 0;
  for (const DumpProcess* process : group) {
    greenlets += process->suspended_greenlets;
    tasks += process->suspended_tasks;
  }
  std::vector<std::string> parts;
  if (greenlets != 0)
    parts.push_back(format_count(greenlets, "suspended greenlet", "suspended greenlets"));
  if (tasks != 0) parts.push_back(format_count(tasks, "suspended task", "suspended tasks"));
  return parts.empty() ? ""
                       : fmt::format("; --tasks shows {}{}", join(parts, " and "),
                                     group.size() == 1 ? "" : " in all");
}

class ProcessText {
 public:
  ProcessText(const Dump& dump, const ThreadWords& words, const Terminal& terminal, bool shows_all)
      : stacks_(dump.stacks),
        words_(words),
        terminal_(terminal),
        shows_all_(shows_all),
        most_names_(shows_all ? SIZE_MAX : kMostNames),
        stack_text_(dump.stacks, terminal, shows_all) {}

  std::string write(const std::vector<DumpProcess>& processes) {
    const auto key_of = [&](const DumpProcess* process) { return process_key(*process); };
    for (const auto& group : group_alike(pointers_to(processes), key_of)) add_processes(group);
    return std::move(text_);
  }

  bool has_left_out() const { return has_left_out_ || stack_text_.has_folded(); }

 private:
  // Of such a thread, the stack tells nothing more.
  bool is_set_aside(const DumpThread& thread) const {
    return !shows_all_ &&
           (thread.idleness == Idleness::Worker || thread.idleness == Idleness::Helper);
  }

  const std::vector<DumpFrame>& frames_of(const DumpThread& thread) const {
    const std::optional<FatalSignal>& signal = words_.index()[thread.tid].process->signal;
    const auto is_native = [&](const DumpFrame& frame) {
      return stacks_[stacks_[frame.id].function].kind == FrameKind::Native;
    };
    const bool adds_native =
        signal && signal->tid == thread.tid && std::ranges::none_of(thread.frames, is_native);
    return adds_native ? signal->frames : thread.frames;
  }

  // Equal for stacks that read the same.
  std::string stack_key(const std::vector<DumpFrame>& frames) const {
    std::string key;
    for (const DumpFrame& frame : frames) {
      if (frame.author == Author::Launch) continue;
      key += fmt::format("{}:{}\n", index_of(stacks_[frame.id].function), stacks_[frame.id].line);
      for (const DumpVariable& each : frame.locals.value_or(std::vector<DumpVariable>()))
        key += fmt::format("{}={}\n", each.name, each.value);
    }
    return key;
  }

  std::string thread_key(const DumpThread& thread) const {
    if (shows_all_) return std::to_string(thread.tid);
    if (is_set_aside(thread)) return thread.idleness == Idleness::Worker ? "worker" : "helper";
    return stack_key(frames_of(thread));
  }

  // Commands are left out, because each spawned worker has its own.
  std::string process_key(const DumpProcess& process) const {
    if (!process.tasks.empty()) return fmt::format("process {}", process.pid);
    std::vector<std::string> keys;
    keys.reserve(process.threads.size());
    for (const DumpThread& thread : process.threads) keys.push_back(thread_key(thread));
    std::ranges::sort(keys);
    return process.python_version + "\n" + join(keys, "\n");
  }

  void add_heading(std::string_view heading) { text_ += "\n" + terminal_.bold(heading); }

  void add_processes(const std::vector<const DumpProcess*>& group) {
    const DumpProcess& first = *group.front();
    std::vector<std::string> pids;
    std::vector<const DumpThread*> threads;
    bool is_same_command = true;
    for (const DumpProcess* process : group) {
      pids.push_back(std::to_string(process->pid));
      std::ranges::copy(pointers_to(process->threads), std::back_inserter(threads));
      is_same_command = is_same_command && process->command == first.command;
    }
    constexpr size_t kShownCommand = 120;
    const std::string command =
        cut_end(printable(first.command), shows_all_ ? SIZE_MAX : kShownCommand);
    add_heading(group.size() == 1
                    ? fmt::format("Process {}: {}", first.pid, command)
                    : fmt::format("{} equal processes ({}){} {}", format_count(group.size()),
                                  spell_some(pids, kMostNames), is_same_command ? ":" : ", such as",
                                  command));
    text_ += fmt::format("\nPython {}, {}{}", first.python_version,
                         format_count(first.threads.size(), "thread", "threads"),
                         group.size() == 1 ? "" : " each");
    if (!first.tasks.empty()) text_ += ", " + format_count(first.tasks.size(), "task", "tasks");
    text_ += first.tasks.empty() ? hint_at_tasks(group) + "\n" : "\n";

    // The thread that got a fatal signal comes first, and those that are idle last.
    std::ranges::stable_sort(threads, {}, [&](const DumpThread* thread) {
      return std::pair(!first.signal || first.signal->tid != thread->tid, is_set_aside(*thread));
    });
    for (const auto& alike :
         group_alike(threads, [&](const DumpThread* each) { return thread_key(*each); }))
      add_threads(alike);

    tasks_.clear();
    for (const DumpTask& task : first.tasks) tasks_[task.address] = &task;
    const auto task_key = [&](const DumpTask* task) {
      return shows_all_ ? std::to_string(task->address) : stack_key(task->frames);
    };
    for (const auto& alike : group_alike(pointers_to(first.tasks), task_key)) add_tasks(alike);
  }

  // "a (1), b (2) and 5 more", on lines of its own.
  std::string labels(const std::vector<const DumpThread*>& threads) {
    std::vector<std::string> pieces;
    for (const DumpThread* thread : first_of(threads, kMostNames))
      pieces.push_back(words_.label(thread->tid) + ",");
    pieces.back().pop_back();
    if (threads.size() > kMostNames) {
      pieces.push_back(fmt::format("and {} more", format_count(threads.size() - kMostNames)));
      has_left_out_ = true;
    }
    return wrap_pieces(pieces, terminal_.width, "  ");
  }

  void add_threads(const std::vector<const DumpThread*>& group) {
    const DumpThread& first = *group.front();
    const bool are_processes = std::ranges::all_of(group, [&](const DumpThread* thread) {
      return words_.index()[thread->tid].pid == thread->tid;
    });
    if (is_set_aside(first)) {
      has_left_out_ = true;
      const bool is_worker = first.idleness == Idleness::Worker;
      add_heading(is_worker ? format_count(group.size(), "idle worker", "idle workers")
                            : format_count(group.size(), "idle helper", "idle helpers"));
      text_ += is_worker ? " of a pool\n" : " of multiprocessing or a pool\n";
      if (!are_processes) text_ += labels(group);
      return;
    }
    const auto states =
        group_alike(group, [&](const DumpThread* each) { return words_.state(each->tid); });
    if (group.size() == 1) {
      add_heading("Thread " + words_.label(first.tid));
      text_ += ": " + words_.state(first.tid) + "\n";
    } else if (are_processes && states.size() == 1) {
      add_heading("The main thread of each");
      text_ += ": " + words_.state(first.tid) + "\n";
    } else {
      add_heading(fmt::format("{} threads with the same stack", format_count(group.size())));
      text_ += '\n';
      size_t rest = group.size();
      for (const auto& alike : first_of(states, kMostNames)) {
        std::string names = labels(alike);
        names.back() = ':';
        text_ += names + " " + words_.state(alike.front()->tid) + "\n";
        rest -= alike.size();
      }
      if (rest != 0) text_ += fmt::format("  and {} more\n", format_count(rest));
      has_left_out_ = has_left_out_ || rest != 0;
    }
    text_ += stack_text_.write(frames_of(first));
  }

  std::string some_names(const std::vector<const DumpTask*>& tasks) const {
    std::vector<std::string> names;
    names.reserve(tasks.size());
    for (const DumpTask* task : tasks) names.push_back(printable(task->name));
    // Trio names a task for its coroutine.
    if (names.size() > 1 && std::ranges::count(names, names[0]) == std::ssize(names))
      return fmt::format("{} called {}", format_count(names.size()), names[0]);
    return spell_some(names, most_names_);
  }

  void add_tasks(const std::vector<const DumpTask*>& group) {
    add_heading(group.size() == 1
                    ? "Task " + printable(group.front()->name)
                    : fmt::format("{} tasks with the same stack", format_count(group.size())));
    const DumpState state = group.front()->state;
    const std::string_view doing = state == DumpState::Ready ? "ready to run" : "waiting";
    text_ += ": ";
    if (group.size() > 1) {
      text_ += some_names(group);
    } else {
      text_ += state == DumpState::Running ? "running" : doing;
    }
    std::map<uint64_t, const DumpTask*> parents;
    for (const DumpTask* task : group) {
      if (tasks_.contains(task->awaited_by))
        parents[task->awaited_by] = tasks_.at(task->awaited_by);
    }
    std::vector<const DumpTask*> awaiting;
    awaiting.reserve(parents.size());
    for (const auto& [address, task] : parents) awaiting.push_back(task);
    text_ += awaiting.empty() ? "\n" : "; awaited by " + some_names(awaiting) + "\n";
    text_ += stack_text_.write(group.front()->frames);
  }

  const Stacks& stacks_;
  const ThreadWords& words_;
  const Terminal& terminal_;
  bool shows_all_;
  size_t most_names_;
  StackText stack_text_;
  std::map<uint64_t, const DumpTask*> tasks_;  // of the current process
  bool has_left_out_ = false;
  std::string text_;
};

std::string skipped_text(const std::vector<SkippedProcess>& skipped, bool shows_all) {
  const auto key_of = [&](const SkippedProcess* each) {
    return shows_all ? std::to_string(each->pid) : each->command + "\n" + each->reason;
  };
  std::string text;
  for (const auto& group : group_alike(pointers_to(skipped), key_of)) {
    const SkippedProcess& first = *group.front();
    std::vector<std::string> pids;
    pids.reserve(group.size());
    for (const SkippedProcess* each : group) pids.push_back(std::to_string(each->pid));
    const std::string command =
        first.command.empty() ? "" : " (" + cut_end(printable(first.command), 60) + ")";
    text += fmt::format("  {} {}{}: {}\n", group.size() == 1 ? "process" : "processes",
                        spell_some(pids, kMostNames), command, printable(first.reason));
  }
  return text;
}

}  // namespace

std::string signal_name(int number) {
  static const std::map<int, std::string> names{
      {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"},
      {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGSEGV, "SIGSEGV"}, {SIGXCPU, "SIGXCPU"},
      {SIGXFSZ, "SIGXFSZ"}, {SIGSYS, "SIGSYS"},   {SIGKILL, "SIGKILL"}, {SIGTERM, "SIGTERM"},
      {SIGINT, "SIGINT"},   {SIGPIPE, "SIGPIPE"}, {SIGHUP, "SIGHUP"},   {SIGALRM, "SIGALRM"},
      {SIGUSR1, "SIGUSR1"}, {SIGUSR2, "SIGUSR2"}};
  return names.contains(number) ? names.at(number) : fmt::format("signal {}", number);
}

std::string dump_text(const Dump& dump, const Terminal& terminal, bool shows_all) {
  const ThreadWords words(dump);
  std::vector<std::string> verdicts;
  verdicts.reserve(dump.verdicts.size());
  for (const DumpVerdict& verdict : dump.verdicts)
    verdicts.push_back(verdict_text(dump, words, verdict, terminal, shows_all));
  ProcessText processes(dump, words, terminal, shows_all);
  std::string text = join(verdicts, "\n") + processes.write(dump.processes);
  if (!dump.skipped.empty())
    text += "\n" + terminal.bold("Not shown") + "\n" + skipped_text(dump.skipped, shows_all);
  if (processes.has_left_out())
    text += "\n" + terminal.dim("--all shows every process, thread and frame.") + "\n";
  return text;
}

}  // namespace truestack
