#pragma once

#include <span>
#include <string_view>

#include "target/program.h"

namespace truestack {

// A thread's row in the profile. Its Python name is looked for at once, then ever more rarely.
class ThreadRow {
 public:
  // What an engine knows of the thread.
  struct Subject {
    pid_t tid = 0;
    std::span<const Binding> bindings;
    std::string_view system_name;
  };

  // Names can change, so each flush looks at some again, and the last one at all.
  class Renaming {
   public:
    Renaming(Session& session, Program& program, bool is_last)
        : session_(session), program_(program), is_last_(is_last) {}

    void visit(ThreadRow& row, const Subject& subject);

   private:
    Session& session_;
    Program& program_;
    bool is_last_;
    size_t named_ = 0;
  };

  // Call for each sample. Adds the row on first use.
  ThreadId use(Session& session, Program& program, const Subject& subject, int64_t now);

  ThreadId id() const { return id_; }
  bool exists() const { return id_ != ThreadId::None; }
  void renew(ProfileCopier& keep) { id_ = keep(id_); }

 private:
  void name(Session& session, Program& program, const Subject& subject);

  ThreadId id_{};
  Backoff naming_{3, kSecond};
  bool was_used_since_naming_ = false;
  bool has_python_name_ = false;
};

}  // namespace truestack
