#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "cpython/objects/frame_values.h"
#include "dump/seen_thread.h"

namespace truestack {

// Finds what a program calls an object: `table_lock`, `self.lock`, `forks[2]`.
class ObjectNames {
 public:
  explicit ObjectNames(Heap& heap) : heap_(heap) {}

  // As seen from the innermost of these frames that has it. Empty if none does. An object keeps
  // the first name that it gets.
  std::string name_of(Address object, std::span<const FramePlace> places);

 private:
  using Index = std::unordered_map<Address, std::string>;

  std::string search(Address object, const Scope& scope);
  Index make_index(std::vector<Named> roots, int steps);
  std::vector<Named> parts_of(const Named& whole);

  Heap& heap_;
  Index names_;
  std::map<Address, Index> by_globals_;
};

}  // namespace truestack
