#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "analysis/code/own_code.h"
#include "analysis/waits/findings.h"
#include "model/event_loops.h"

namespace truestack {

// Finds the frame of a stack that a user can best act on: see Findings::Place. It looks no further
// out than the innermost task, callback or forked worker.
class PlaceFinder {
 public:
  explicit PlaceFinder(const Stacks& stacks) : stacks_(stacks), own_(stacks) {}
  explicit PlaceFinder(const Profile& profile) : stacks_(profile.stacks), own_(profile) {}

  const Stacks& stacks() const { return stacks_; }
  const OwnCode& own() const { return own_; }

  // The part of the stack that ends with that frame.
  StackId stack_to(StackId stack) const;
  FrameId frame_of(StackId stack) const { return stacks_[stack_to(stack)].frame; }

  // Whether what it calls is a job of its own, of which its callers know nothing: a task, a loop's
  // callback, or a forked worker.
  bool starts_afresh(FunctionId id) const;

 private:
  const Stacks& stacks_;
  OwnCode own_;
  mutable std::vector<std::optional<bool>> starts_afresh_;  // by function
};

// For a single stack: it surveys the whole table.
inline FrameId telling_frame(const Stacks& stacks, StackId stack) {
  return PlaceFinder(stacks).frame_of(stack);
}

// Whether an event loop waits because it has nothing ready to run.
bool is_idle_loop(const Stacks& stacks, StackId stack, WaitReason wait);

// Why no code is to blame for a wait; empty if some is. The line that started an idle event loop is
// the same for a whole program, and would pass for the cause of its waits.
std::string_view excuse_for(const Stacks& stacks, StackId stack, WaitReason wait);

// The name of the reason, or "native" for a line that was found to wait while native threads
// worked.
std::string_view cause_of_wait(const Stacks& stacks, const Findings& findings, const Frame& place,
                               WaitReason wait);

// Whether it is the last Python frame of an event loop: the one before a callback.
bool calls_callbacks(const Stacks& stacks, const Function& function);

// Of most of a profile's event loops: asyncio, unless there is a sign of another.
LoopLibrary library_of_loops(const Stacks& stacks);

// What a suspended task waits in: its innermost function, unless all tasks end in that one.
FunctionId awaited_function(const Stacks& stacks, StackId stack);

// The coroutine of the innermost task in a stack of tasks.
FunctionId coroutine_of(const Stacks& stacks, StackId stack);

// Sums weights by line, wait reason and thread.
class PlaceTotals {
 public:
  explicit PlaceTotals(const PlaceFinder& finder) : stacks_(finder.stacks()), finder_(finder) {}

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
  const PlaceFinder& finder_;
  std::map<StackId, FrameId> frames_;
  std::map<std::tuple<FunctionId, int32_t, WaitReason, ThreadId, FunctionId>, Entry> entries_;
};

}  // namespace truestack
