#pragma once

#include "agent/loader/bare.h"

namespace truestack::loader {

// The file that an exec will run, after PATH and #! lines. Safe after vfork.
class Program {
 public:
  enum class Kind {
    Absent,  // the exec will fail, as far as can be told
    Dynamic,
    Static,
    Foreign,     // dynamically linked for another processor or word size
    Privileged,  // the dynamic linker will ignore LD_PRELOAD, and remove it
  };

  // With `search`, a name without a slash is looked for as execvp does.
  Program(const char* name, bool search);

  Kind kind() const { return kind_; }
  const char* path() const { return path_.get(); }

  // By its name or its contents. It may read the whole file.
  bool is_python() const;

 private:
  void find(std::string_view name);
  // False if it is a script, and the path has become that of its interpreter.
  bool examine();

  Path path_;
  Kind kind_ = Kind::Absent;
};

// "python", "/usr/bin/python3.12", "pypy3".
bool names_python(std::string_view path);

}  // namespace truestack::loader
