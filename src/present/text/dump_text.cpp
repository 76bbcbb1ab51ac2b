#include "present/text/dump_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <map>
#include <unordered_map>

#include "analysis/code/origin.h"
#include "base/quantity.h"
#include "base/text.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kShownRepeats = 3;
constexpr size_t kLongValue = 80;
constexpr size_t kMostTaskNames = 8;

// Groups in the order of their first members.
template <typename Item, typename Key>
std::vector<std::vector<Item>> group_by(const std::vector<Item>& items, Key key_of) {
  std::vector<std::vector<Item>> groups;
  std::unordered_map<std::string, size_t> places;
  for (const Item& item : items) {
    const auto [place, is_new] = places.try_emplace(key_of(item), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(item);
  }
  return groups;
}

template <typename Item>
std::vector<std::vector<const Item*>> group_by_stack(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return group_by(pointers, [](const Item* item) {
    std::string key;
    for (const DumpFrame& frame : item->frames) {
      key += fmt::format("{}\n", static_cast<uint32_t>(frame.id));
      for (const DumpVariable& each : frame.locals.value_or(std::vector<DumpVariable>()))
        key += fmt::format("{}={}\n", each.name, each.value);
    }
    return key;
  });
}

class ProcessText {
 public:
  ProcessText(const Stacks& stacks, const DumpProcess& process, const Terminal& terminal)
      : stacks_(stacks), process_(process), terminal_(terminal) {
    for (const DumpThread& thread : process.threads) threads_[thread.tid] = &thread;
    for (const DumpTask& task : process.tasks) tasks_[task.address] = &task;
  }

  std::string write() {
    text_ =
        terminal_.bold(fmt::format("Process {}: {}", process_.pid, printable(process_.command)));
    text_ += fmt::format("\nPython {}, {}", process_.python_version,
                         format_count(process_.threads.size(), "thread", "threads"));
    if (!process_.tasks.empty())
      text_ += ", " + format_count(process_.tasks.size(), "task", "tasks");
    text_ += '\n';
    if (process_.signal) add_signal(*process_.signal);
    for (const Deadlock& deadlock : process_.deadlocks) add_deadlock(deadlock);
    for (const auto& group : group_by_stack(process_.threads)) add_threads(group);
    for (const auto& group : group_by_stack(process_.tasks)) add_tasks(group);
    return std::move(text_);
  }

 private:
  std::string label(int64_t tid) const {
    const auto thread = threads_.find(tid);
    if (thread == threads_.end() || thread->second->name.empty()) return std::to_string(tid);
    return fmt::format("{} ({})", printable(thread->second->name), tid);
  }

  std::string spell_holder(const Holder& holder) const {
    const std::string_view held = holder.is_certain ? "held by" : "probably held by";
    if (holder.pid != 0) return fmt::format("{} process {}", held, holder.pid);
    if (holder.tid != 0) return fmt::format("{} {}", held, label(holder.tid));
    return fmt::format("{} a thread that has ended or was left behind by a fork", held);
  }

  std::string spell_wait(const Wait& wait) const {
    if (wait.kind == WaitKind::Sleep) return "sleeps";
    std::string text = "waits for " + printable(wait.what);
    if (wait.holder && wait.kind == WaitKind::Future) {
      text += ", run by " + label(wait.holder->tid);
    } else if (wait.holder && wait.kind != WaitKind::Join) {
      text += ", " + spell_holder(*wait.holder);
    }
    if (!wait.holder && wait.kind == WaitKind::Lock) {
      text += threads_.size() == 1 ? ", which no other thread is left to release"
                                   : ", whose holder is not known";
    }
    return wait.is_timed == true ? text + ", with a timeout" : text;
  }

  std::string spell_state(const DumpThread& thread) const {
    std::vector<std::string> parts;
    if (process_.signal && process_.signal->tid == thread.tid)
      parts.push_back("got " + signal_name(process_.signal->number));
    if (thread.state == DumpState::Stopped) parts.emplace_back("stopped");
    if (thread.wait) {
      parts.push_back(spell_wait(*thread.wait));
    } else if (thread.state != DumpState::Stopped) {
      parts.emplace_back(thread.state == DumpState::Running ? "running" : "waiting");
    }
    if (thread.holds_gil) parts.emplace_back("holds the GIL");
    return join(parts, ", ");
  }

  void add_heading(std::string_view heading) { text_ += "\n" + terminal_.bold(heading); }

  void add_signal(const FatalSignal& signal) {
    add_heading(fmt::format("Killed by {}", signal_name(signal.number)));
    text_ += fmt::format(" ({}) in thread {}", strsignal(signal.number), label(signal.tid));
    if (signal.fault_address) text_ += fmt::format(", at address {:#x}", *signal.fault_address);
    if (signal.sender && signal.sender != process_.pid)
      text_ += fmt::format(", sent by process {}", *signal.sender);
    text_ += '\n';
  }

  // The innermost line of the program's own code, which is where a fix goes.
  std::string own_place(const DumpThread& thread) const {
    FrameId own{};
    for (const DumpFrame& frame : thread.frames) {
      const Function& function = stacks_[stacks_[frame.id].function];
      if (function.kind == FrameKind::Python && !origin_of(stacks_, function).is_library())
        own = frame.id;
    }
    if (own == FrameId::None) return "";
    const Label place = label_of(stacks_, stacks_[own].function, stacks_[own].line);
    return fmt::format("    in {}  {}\n", place.name, terminal_.dim(place.place));
  }

  std::string advice(const Deadlock& deadlock) const {
    const auto any = [&](WaitKind kind) {
      return std::ranges::any_of(deadlock.threads,
                                 [&](int64_t tid) { return threads_.at(tid)->wait->kind == kind; });
    };
    std::string text = "To fix it, make every thread take these locks in the same order.";
    if (deadlock.threads.size() == 1) text = "To fix it, release the lock first, or use an RLock.";
    if (any(WaitKind::Join) || any(WaitKind::Future))
      text = "To fix it, don't wait for a thread that in turn needs the waiting one.";
    if (any(WaitKind::Gil)) text = "To fix it, native code must release the GIL before it waits.";
    if (deadlock.is_certain) return text;
    return text + " It is only probable because " +
           (any(WaitKind::Lock)
                ? "a plain Lock doesn't record its holder, and any thread may release it."
                : "the holder of a native mutex is inferred.");
  }

  void add_deadlock(const Deadlock& deadlock) {
    add_heading(deadlock.is_certain ? "Deadlock" : "Probable deadlock");
    text_ += deadlock.threads.size() == 1
                 ? ": a thread waits for itself\n"
                 : fmt::format(": {} threads wait for each other\n", deadlock.threads.size());
    for (const int64_t tid : deadlock.threads) {
      const DumpThread& thread = *threads_.at(tid);
      text_ += fmt::format("  {} {}\n{}", label(tid), spell_wait(*thread.wait), own_place(thread));
    }
    if (!deadlock.behind.empty()) {
      std::vector<std::string> pieces{"Stuck behind it:"};
      for (const int64_t tid : deadlock.behind) pieces.push_back(label(tid) + ",");
      pieces.back().pop_back();
      text_ += wrap_pieces(pieces, terminal_.width, "  ");
    }
    text_ += wrap(advice(deadlock), std::min<size_t>(terminal_.width, 100), "  ");
  }

  void add_threads(const std::vector<const DumpThread*>& group) {
    const DumpThread& first = *group.front();
    if (group.size() == 1) {
      add_heading("Thread " + label(first.tid));
      text_ += ": " + spell_state(first) + "\n";
    } else {
      add_heading(fmt::format("{} threads with the same stack", format_count(group.size())));
      text_ += '\n';
      for (const auto& alike :
           group_by(group, [&](const DumpThread* thread) { return spell_state(*thread); })) {
        std::vector<std::string> pieces;
        pieces.reserve(alike.size());
        for (const DumpThread* thread : alike) pieces.push_back(label(thread->tid) + ",");
        pieces.back().back() = ':';
        std::string names = wrap_pieces(pieces, terminal_.width, "  ");
        names.back() = ' ';
        text_ += names + spell_state(*alike.front()) + "\n";
      }
    }
    if (first.frames.empty()) text_ += terminal_.dim("    no Python frames") + "\n";
    add_frames(first.frames);
  }

  static std::string some_names(const std::vector<const DumpTask*>& tasks) {
    std::vector<std::string> names;
    for (const DumpTask* task : first_of(tasks, kMostTaskNames))
      names.push_back(printable(task->name));
    const size_t rest = tasks.size() - names.size();
    return join(names, ", ") + (rest == 0 ? "" : fmt::format(" and {} more", format_count(rest)));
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
    add_frames(group.front()->frames);
  }

  void add_frames(const std::vector<DumpFrame>& frames) {
    for (auto frame = frames.begin(); frame != frames.end();) {
      const auto next = std::find_if(frame, frames.end(),
                                     [&](const DumpFrame& other) { return other != *frame; });
      const auto count = static_cast<size_t>(next - frame);
      for (size_t i = 0; i < std::min(count, kShownRepeats); ++i)
        add_frame(*frame, frame == frames.begin() ? nullptr : &*std::prev(frame));
      if (count > kShownRepeats) {
        text_ += terminal_.dim(
                     fmt::format("    [the same frame {}]",
                                 format_count(count - kShownRepeats, "more time", "more times"))) +
                 "\n";
      }
      frame = next;
    }
  }

  void add_frame(const DumpFrame& frame, const DumpFrame* caller) {
    Label place = label_of(stacks_, stacks_[frame.id].function, stacks_[frame.id].line);
    if (const StringId file = stacks_[frame.id].source_file; file != StringId::None) {
      place.place = spell_path(stacks_[file], stacks_[frame.id].line);
      place.short_place.clear();
    }
    text_ += "    " + fit(place, terminal_, std::max<size_t>(terminal_.width, 44) - 4) + "\n";
    if (!frame.source.empty()) {
      text_ += "      " + printable(frame.source);
      if (frame.source_may_differ)
        text_ += terminal_.dim("  [the file has changed; this may be another line]");
      text_ += '\n';
    }
    if (!frame.locals) return;
    for (const DumpVariable& each : *frame.locals) {
      // As `self` is, through a chain of methods.
      const bool is_repeat = each.value.size() > kLongValue && caller != nullptr &&
                             caller->locals &&
                             std::ranges::find(*caller->locals, each) != caller->locals->end();
      text_ += fmt::format("        {} {}\n", terminal_.dim(printable(each.name) + " ="),
                           is_repeat ? terminal_.dim("(as above)") : printable(each.value));
    }
  }

  const Stacks& stacks_;
  const DumpProcess& process_;
  const Terminal& terminal_;
  std::map<int64_t, const DumpThread*> threads_;
  std::map<uint64_t, const DumpTask*> tasks_;
  std::string text_;
};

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

std::string dump_text(const Dump& dump, const Terminal& terminal) {
  std::vector<std::string> parts;
  parts.reserve(dump.processes.size() + 1);
  for (const DumpProcess& process : dump.processes)
    parts.push_back(ProcessText(dump.stacks, process, terminal).write());
  std::string skipped;
  for (const SkippedProcess& each : dump.skipped) {
    const std::string command =
        each.command.empty() ? "" : " (" + cut_end(printable(each.command), 60) + ")";
    skipped += fmt::format("  process {}{}: {}\n", each.pid, command, printable(each.reason));
  }
  if (!skipped.empty()) parts.push_back(terminal.bold("Not shown") + "\n" + skipped);
  return join(parts, "\n");
}

}  // namespace truestack
