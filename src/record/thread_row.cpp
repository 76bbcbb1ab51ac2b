#include "record/thread_row.h"

namespace truestack {
namespace {

constexpr size_t kNamesPerFlush = 32;

std::optional<std::string> python_name(Program& program, const ThreadRow::Subject& subject) {
  for (const Binding& binding : subject.bindings) {
    auto name = program.python()->name_of(binding.state);
    if (!name) continue;
    // Python knows threads by an address, which the next thread gets when this one has exited.
    return open_proc(program.pid(), "task/" + std::to_string(subject.tid)) ? name : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

void ThreadRow::Renaming::visit(ThreadRow& row, const Subject& subject) {
  const bool is_due = is_last_ || (row.was_used_since_naming_ && named_ < kNamesPerFlush);
  if (!is_due || !row.exists()) return;
  row.name(session_, program_, subject);
  ++named_;
}

ThreadId ThreadRow::use(Session& session, Program& program, const Subject& subject, int64_t now) {
  was_used_since_naming_ = true;
  program.ask_for_new_source();
  if (!exists()) {
    naming_.restart(now);
    id_ = session.profile.threads.add({program.id(), static_cast<uint64_t>(subject.tid),
                                       StringId::None, subject.tid == program.pid()});
  }
  if (naming_.take(now)) name(session, program, subject);
  return id_;
}

void ThreadRow::name(Session& session, Program& program, const Subject& subject) {
  was_used_since_naming_ = false;
  const std::optional<std::string> name = python_name(program, subject);
  // A thread leaves threading's registry before it ends, and keeps the name that it had.
  if (!name && has_python_name_) return;
  has_python_name_ = name.has_value();
  Thread& row = session.profile.threads[id_];
  row.name = session.profile.stacks.intern(
      name.value_or(std::string(row.is_main ? "MainThread" : subject.system_name)));
}

}  // namespace truestack
