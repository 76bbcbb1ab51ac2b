#pragma once

#include <array>
#include <vector>

#include "os/memory/memory.h"
#include "os/memory/view.h"

namespace truestack {

// Pieces of a target's memory, copied by as few system calls as possible: plan what will be
// needed, fetch it at once, and load only what the plan missed. Views last until clear().
class Snapshot {
 public:
  void clear();
  void plan(Range range);

  // Sorts `ranges`, and plans those that lie close together as one: the kernel's cost is per
  // range and page, not per byte.
  void plan_merged(std::vector<Range>& ranges);

  void fetch(Memory& memory) { fetch(memory, std::array{this}); }

  // Fetches several with one call, one after the other.
  static void fetch(Memory& memory, std::span<Snapshot* const> snapshots);

  // Empty unless a piece holds all of `range`.
  View find(Range range) const;

  // As find, but reads now what is missing.
  View load(Memory& memory, Range range);

 private:
  char* allocate(size_t size);

  std::vector<Transfer> pieces_;
  size_t fetched_ = 0;
  mutable size_t last_hit_ = 0;
  std::vector<std::vector<char>> blocks_;  // kept across clear()
  size_t block_ = 0;
  size_t used_ = 0;
  std::vector<Transfer> batch_;
};

}  // namespace truestack
