#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "analysis/findings.h"

namespace truestack {

// The frame of a stack that a user can best act on: see Findings::Place. It looks no further out
// than the innermost task or callback.
FrameId telling_frame(const Stacks& stacks, StackId stack);

// Whether it is the last Python frame of an event loop: the one before a callback.
bool calls_callbacks(const Stacks& stacks, const Function& function);

// The coroutine of the innermost task in a stack of tasks.
FunctionId coroutine_of(const Stacks& stacks, StackId stack);

// Sums weights by line, wait reason and thread.
class PlaceTotals {
 public:
  explicit PlaceTotals(const Stacks& stacks) : stacks_(stacks) {}

  // A different `detail` makes a different place. Null if nothing was added.
  Findings::Place* add(StackId stack, double weight, WaitReason wait = {}, ThreadId thread = {},
                       FunctionId detail = {});
  std::vector<Findings::Place> sorted() const;

 private:
  struct Entry {
    Findings::Place place;
    double largest = 0;
  };

  const Stacks& stacks_;
  std::map<StackId, FrameId> frames_;
  std::map<std::tuple<FunctionId, int32_t, WaitReason, ThreadId, FunctionId>, Entry> entries_;
};

}  // namespace truestack
