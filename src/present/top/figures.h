#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/profile.h"
#include "present/top/history.h"

namespace truestack {

enum class SortKey : uint8_t { Cpu, Self, Total, Name };

// What the user has asked of the samples.
struct Question {
  Mode mode = Mode::Wall;
  SortKey sort = SortKey::Cpu;
  bool by_line = false;
  bool folds_libraries = false;
  std::string filter;             // part of a name or file, in any case
  ThreadId thread{};              // None for all
  std::vector<FunctionId> trail;  // if not empty, the callers of its last are listed

  // Memory has no column of CPU time.
  SortKey shown_sort() const {
    return is_of_memory(mode) && sort == SortKey::Cpu ? SortKey::Self : sort;
  }
};

// The answer, in weights.
struct Figures {
  // A function, one of its lines, or a line that calls the end of the trail.
  struct Code {
    FunctionId function{};
    int32_t line = kUnknown;
    double on_cpu = 0;  // of its self
    double self = 0;
    double total = 0;
  };

  // Whatever the mode and the filters.
  struct ThreadUse {
    ThreadId thread{};
    double total = 0;
    double on_cpu = 0;
    double holding_gil = 0;
    double awaiting_gil = 0;
    FunctionId mostly_in{};
    bool has_stacks = false;  // without any, only its time on a CPU is known
  };

  double total = 0;  // of the mode and the thread, whatever the filter
  double on_cpu = 0;
  std::vector<Code> code;          // in the order asked for
  std::vector<ThreadUse> threads;  // busiest first
};

// Folding adds shorter stacks to `stacks`.
Figures work_out(Profile& profile, const Stretch& stretch, const Question& question);

}  // namespace truestack
