#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "analysis/waits/findings.h"

namespace truestack {

// Finds the frame of a stack that a user can best act on: see Findings::Place. It looks no further
// out than the innermost task or callback.
class PlaceFinder {
 public:
  explicit PlaceFinder(const Stacks& stacks) : stacks_(stacks) {}

  FrameId frame_of(StackId stack);
  bool is_own(FunctionId id) { return traits_of(id).rank == Rank::Own; }

 private:
  // From the least telling to the most.
  enum class Rank : uint8_t { System, Library, Package, Own };

  struct Traits {
    Rank rank = Rank::Library;
    bool is_task_marker = false;
    bool calls_callbacks = false;
  };

  Traits traits_of(FunctionId id);
  Traits find_traits(const Function& function) const;

  const Stacks& stacks_;
  std::unordered_map<FunctionId, Traits> traits_;
};

inline FrameId telling_frame(const Stacks& stacks, StackId stack) {
  return PlaceFinder(stacks).frame_of(stack);
}

// Why no code is to blame for a wait; empty if some is. The line that started an idle event loop is
// the same for a whole program, and would pass for the cause of its waits.
std::string_view excuse_for(const Stacks& stacks, StackId stack, WaitReason wait);

// The name of the reason, or "native" for a line that was found to wait while native threads
// worked.
std::string_view cause_of_wait(const Stacks& stacks, const Findings& findings, const Frame& place,
                               WaitReason wait);

// Whether it is the last Python frame of an event loop: the one before a callback.
bool calls_callbacks(const Stacks& stacks, const Function& function);

// The coroutine of the innermost task in a stack of tasks.
FunctionId coroutine_of(const Stacks& stacks, StackId stack);

// Sums weights by line, wait reason and thread.
class PlaceTotals {
 public:
  explicit PlaceTotals(const Stacks& stacks) : stacks_(stacks), finder_(stacks) {}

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
  PlaceFinder finder_;
  std::map<StackId, FrameId> frames_;
  std::map<std::tuple<FunctionId, int32_t, WaitReason, ThreadId, FunctionId>, Entry> entries_;
};

}  // namespace truestack
