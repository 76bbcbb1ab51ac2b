#pragma once

#include <vector>

#include "model/profile.h"

namespace truestack {

// Whether this is a recording of ours with native frames. Those of other tools are left as they
// are.
bool has_plumbing(const Profile& profile);

// By its file name.
bool is_c_library(std::string_view library);

// Takes the interpreter's plumbing out of stacks: the evaluator, the functions that only pass a
// call on, what was inlined into CPython or stripped of its name, perf trampolines, and the start
// of a process or thread. Real work, such as sorting or collecting, stays. It can follow growing
// stacks.
class PlumbingFolder {
 public:
  explicit PlumbingFolder(Stacks& stacks) : stacks_(stacks) {}

  // The caller of what is taken out gets its time. A stack of nothing else is kept whole.
  StackId fold(StackId stack);

 private:
  enum class Role : uint8_t { Unknown, Work, Plumbing, Evaluator, Start, Python, UnnamedJit };

  Role role_of(FrameId id);
  StackId push(StackId caller, FrameId frame);

  Stacks& stacks_;
  std::vector<Role> roles_;      // by frame
  std::vector<StackId> folded_;  // by stack, for as many as have been looked at
};

}  // namespace truestack
