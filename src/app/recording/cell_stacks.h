#pragma once

#include <vector>

#include "model/stacks.h"

namespace truestack {

// Tells a notebook cell's part of a stack from the part that only runs it: IPython, its kernel and
// the kernel's event loop. It can follow growing stacks.
class CellStacks {
 public:
  enum class Place : uint8_t {
    Program,   // no frame so far is the shell's or a cell's
    Shell,     // at its own work
    Loop,      // the shell's, between callbacks
    Callback,  // that the shell's loop runs for someone else
    Cell
  };

  struct Cut {
    StackId stack{};  // without the frames of the shell and its loop
    Place place = Place::Program;
    bool follows_shell = false;  // the innermost Python frame is the shell's
    bool runs_cell = false;      // code from a cell, other than in the parent that forked it
    bool has_own_loop = false;   // that the cell runs itself
  };

  // The frames of `runner` run a statement as the shell runs a cell.
  CellStacks(Stacks& stacks, StringId runner) : stacks_(stacks), runner_(runner) {}

  Cut operator[](StackId stack);

 private:
  enum class Role : uint8_t {
    Unknown,
    Other,
    Native,
    Runner,
    Shell,
    ThreadWrapper,
    Loop,
    Dispatch,  // the loop's call of a callback
    ForkStart,
    Cell
  };

  Role role_of(FunctionId id);
  Cut extend(Cut cut, FrameId frame);

  Stacks& stacks_;
  StringId runner_;
  std::vector<Role> roles_;                      // by function
  std::vector<Cut> cuts_ = std::vector<Cut>(1);  // by stack
};

}  // namespace truestack
