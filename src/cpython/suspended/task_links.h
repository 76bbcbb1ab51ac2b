#pragma once

// Finds the task that awaits another.
//
// Whoever waits for a task has left a callback on it. That wakes the waiter directly, or belongs to
// a TaskGroup, or holds a future of asyncio's own (gather, wait, wait_for, shield) whose callbacks
// lead on in the same way.

#include <unordered_map>

#include "cpython/suspended/task_kinds.h"

namespace truestack {

struct TaskLink {
  Address task{};
  Address through{};  // what it must be awaiting for the link to hold; null if anything
  Address group{};    // a TaskGroup, whose task may be doing something else meanwhile
};

// Of a task or future: a function, and a list of further ones, each in a tuple.
struct Callbacks {
  Address first{};
  Address others{};
};

class TaskLinks {
 public:
  TaskLinks(const Layout& layout, Memory& memory, Objects& objects, ObjectKinds& kinds)
      : layout_(layout), memory_(memory), objects_(objects), kinds_(kinds) {}

  // Siblings share their callbacks, so results are kept until this is called.
  void forget() { known_.clear(); }

  // Its `task` is null if there is none.
  TaskLink find(Address task, Callbacks callbacks);
  TaskLink of_nursery(Address nursery);  // Trio's

 private:
  TaskLink find_direct(Address future, Callbacks callbacks);
  TaskLink follow(Address callback, Address future);
  TaskLink link_of_group(Address group);
  void queue_futures(const std::vector<Address>& objects);
  bool is_of_asyncio(Address function);

  const Layout& layout_;
  Memory& memory_;
  Objects& objects_;
  ObjectKinds& kinds_;
  std::unordered_map<Address, TaskLink> known_;      // by callback or group
  std::unordered_map<Address, bool> is_of_asyncio_;  // by a function's globals
  std::vector<Address> futures_;                     // that the end of the task at hand may resolve
};

}  // namespace truestack
