#pragma once

#include <optional>
#include <string>

#include "sampler/program.h"

namespace truestack {

// A thread's row in the profile. Its Python name is looked for at once, then ever more rarely.
class ThreadRow {
 public:
  // Call for each sample. Adds the row on first use.
  ThreadId use(Session& session, Program& program, pid_t tid, int64_t now);

  ThreadId id() const { return id_; }
  bool exists() const { return id_ != ThreadId::None; }
  bool was_used_since_naming() const { return was_used_; }
  bool is_naming_due(int64_t now) { return naming_.take(now); }

  void set_name(Session& session, const std::optional<std::string>& python_name,
                std::string_view system_name);

  void renew(ProfileCopier& keep) { id_ = keep(id_); }

 private:
  ThreadId id_{};
  Backoff naming_{3, kSecond};
  bool was_used_ = false;
  bool has_python_name_ = false;
};

std::optional<std::string> python_name(PythonProcess& python, std::span<const Binding> bindings);

}  // namespace truestack
