#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "cpython/objects/cell_numbers.h"

namespace truestack {

// Gives notebook cells the names that the user knows them by. A label stands for one text in the
// whole recording. Any process may supply it, because workers get a cell's functions by fork or by
// pickle. Only `text_of` may be called from other threads than the sampler's.
class CellLabels {
 public:
  void admit(pid_t pid, std::shared_ptr<const Runtime> runtime);
  void dismiss(pid_t pid, const Runtime* runtime);

  // Nothing unless the file is a cell whose number is known.
  std::optional<std::string> label_for(const std::string& file);

  // Nothing for any other name than a label.
  std::optional<std::string> text_of(const std::string& label) const;

 private:
  struct Process {
    std::shared_ptr<const Runtime> runtime;
    CellNumbers numbers;
  };

  struct Cell {
    std::string file;
    pid_t pid = 0;
    std::shared_ptr<const Runtime> runtime;
  };

  std::optional<std::string> ask(pid_t pid, const std::string& file);

  std::map<pid_t, Process> processes_;
  pid_t last_kernel_ = 0;
  std::unordered_map<std::string, int> failures_;  // by file
  mutable std::mutex mutex_;
  std::unordered_map<std::string, Cell> cells_;  // by label
};

}  // namespace truestack
