#pragma once

#include <span>
#include <string>

#include "model/dump.h"
#include "present/text/terminal.h"

namespace truestack {

// Writes stacks with their source lines and variables. Unless it `shows_all`, it folds recursion
// and the frames inside libraries.
class StackText {
 public:
  StackText(const Stacks& stacks, const Terminal& terminal, bool shows_all)
      : stacks_(stacks), terminal_(terminal), shows_all_(shows_all) {}

  std::string write(std::span<const DumpFrame> frames);

  bool has_folded() const { return has_folded_; }

 private:
  void add_library(std::span<const DumpFrame> run, bool is_called, bool is_innermost);
  void add_frames(std::span<const DumpFrame> frames);
  void add_frame(const DumpFrame& frame, const DumpFrame* caller);
  void add_fold(const std::string& what);

  const Stacks& stacks_;
  const Terminal& terminal_;
  bool shows_all_;
  bool has_folded_ = false;
  std::string text_;
};

}  // namespace truestack
