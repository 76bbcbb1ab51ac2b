#pragma once

#include <vector>

#include "cpython/objects/heap.h"

namespace truestack {

// A function's code with the values that its names stand for.
struct Scope {
  Address code{};
  Address globals{};
  std::vector<Named> variables;  // by slot, with cells opened; null while unbound
  size_t first_cell = 0;         // the slot that LOAD_DEREF counts from

  Address variable(std::string_view name) const;
};

// What a frame holds.
class FrameValues {
 public:
  FrameValues(Heap& heap, Address frame);

  // Of a generator that is suspended.
  static FrameValues of_generator(Heap& heap, Address generator);

  const Scope& scope() const { return scope_; }
  int64_t unit() const;  // of the instruction that it is at

  // The bottom of the value stack, up to the innermost try or with block. This part is sure to be
  // alive, and has the __exit__ method of each with block that has been entered.
  std::vector<Address> guarded_values() const;

  // The first slots of the value stack. A running frame doesn't say how many of them are alive.
  std::vector<Address> first_values(size_t count) const;

 private:
  void add_variables(int32_t names_field, bool are_cells);
  size_t depth_of_handler() const;

  Heap& heap_;
  Address frame_;
  Scope scope_;
};

// As the interpreter has them now, with specialised opcodes and inline caches.
std::string bytecode_of(Heap& heap, Address code);

}  // namespace truestack
