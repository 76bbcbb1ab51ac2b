#pragma once

#include <string>
#include <vector>

#include "model/dump_index.h"

namespace truestack {

// How a dump speaks of its threads. All results are safe to print.
class ThreadWords {
 public:
  explicit ThreadWords(const Dump& dump) : index_(dump) {}

  const DumpIndex& index() const { return index_; }

  // "reader (4121)"
  std::string label(int64_t tid) const;

  // "waits for Lock table_lock, probably held by writer (4122)". The thread has a wait.
  std::string wait(int64_t tid) const;

  // The same for any thread, with all else that is known: "running, holds the GIL".
  std::string state(int64_t tid) const;

 private:
  std::string holder(const Holder& holder) const;

  DumpIndex index_;
};

// "a, b and 5 more"
std::string spell_some(const std::vector<std::string>& names, size_t most);

}  // namespace truestack
