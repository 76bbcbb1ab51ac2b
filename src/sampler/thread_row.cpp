#include "sampler/thread_row.h"

namespace truestack {

ThreadId ThreadRow::use(Session& session, Program& program, pid_t tid, int64_t now) {
  was_used_ = true;
  if (exists()) return id_;
  naming_.restart(now);
  return id_ = session.profile.threads.add(
             {program.id(), static_cast<uint64_t>(tid), StringId::None, tid == program.pid()});
}

void ThreadRow::set_name(Session& session, const std::optional<std::string>& python_name,
                         std::string_view system_name) {
  was_used_ = false;
  // A thread leaves threading's registry before it ends, and keeps the name that it had.
  if (!python_name && has_python_name_) return;
  has_python_name_ = python_name.has_value();
  Thread& row = session.profile.threads[id_];
  row.name = session.profile.stacks.intern(
      python_name.value_or(std::string(row.is_main ? "MainThread" : system_name)));
}

std::optional<std::string> python_name(PythonProcess& python, std::span<const Binding> bindings) {
  for (const Binding& binding : bindings) {
    if (auto name = python.name_of(binding.state)) return name;
  }
  return std::nullopt;
}

}  // namespace truestack
