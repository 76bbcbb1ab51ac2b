#include "present/dump/thread_words.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text.h"
#include "present/text/dump_text.h"
#include "present/text/spelling.h"

namespace truestack {

std::string ThreadWords::label(int64_t tid) const {
  if (!index_.has(tid) || index_.thread(tid).name.empty()) return std::to_string(tid);
  return fmt::format("{} ({})", printable(index_.thread(tid).name), tid);
}

std::string ThreadWords::holder(const Holder& holder) const {
  const std::string_view held = holder.is_certain ? "held by" : "probably held by";
  if (holder.pid != 0) return fmt::format("{} process {}", held, holder.pid);
  if (holder.tid != 0) return fmt::format("{} {}", held, label(holder.tid));
  return fmt::format("{} a thread that is gone", held);
}

std::string ThreadWords::wait(int64_t tid) const {
  const auto& [thread, process, pid] = index_[tid];
  const Wait& wait = *thread->wait;
  if (wait.kind == WaitKind::Sleep && wait.child == 0) return "sleeps";
  std::string text = "waits for " + printable(wait.what);
  if (wait.holder && wait.kind == WaitKind::Future) {
    text += ", run by " + label(wait.holder->tid);
  } else if (wait.holder && wait.kind != WaitKind::Join) {
    text += ", " + holder(*wait.holder);
  }
  if (!wait.holder && wait.kind == WaitKind::Lock) {
    text += process->threads.size() == 1 ? ", which no other thread is left to release"
                                         : ", whose holder is not known";
  }
  return wait.is_timed == true ? text + ", with a timeout" : text;
}

std::string ThreadWords::state(int64_t tid) const {
  const auto& [thread, process, pid] = index_[tid];
  std::vector<std::string> parts;
  const bool got_signal = process->signal && process->signal->tid == tid;
  if (got_signal) parts.push_back("got " + signal_name(process->signal->number));
  if (thread->state == DumpState::Stopped) parts.emplace_back("stopped");
  if (thread->wait) {
    parts.push_back(wait(tid));
  } else if (thread->state != DumpState::Stopped) {
    parts.emplace_back(thread->state == DumpState::Running ? "running" : "waiting");
  }
  if (thread->holds_gil) parts.emplace_back("holds the GIL");
  return join(parts, ", ");
}

std::string spell_some(const std::vector<std::string>& names, size_t most) {
  const std::span shown = first_of(names, most);
  const size_t rest = names.size() - shown.size();
  return join({shown.begin(), shown.end()}, ", ") +
         (rest == 0 ? "" : fmt::format(" and {} more", format_count(rest)));
}

}  // namespace truestack
