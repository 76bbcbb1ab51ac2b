#pragma once

#include <map>
#include <vector>

#include "native/code/code_library.h"
#include "os/memory/memory.h"

namespace truestack {

// The object files that a JIT keeps in memory for debuggers, by GDB's JIT interface. LLVM, and so
// numba, does that unasked. They have symbols and unwind tables, at their real addresses.
class JitObjects {
 public:
  static constexpr std::string_view kDescriptorSymbol = "__jit_debug_descriptor";

  JitObjects(CodeLibrary& library, Memory& memory) : library_(library), memory_(memory) {}

  void add_descriptor(Address address) { descriptors_.try_emplace(address); }

  // Reads the objects that were added, and drops those that were removed.
  void catch_up();

  Binary* find(Address address) const;

 private:
  struct Descriptor {
    uint64_t version_and_action = 0;
    Address last_changed{};
    Address first{};

    bool operator==(const Descriptor&) const = default;
  };

  struct Object {
    Binary* binary = nullptr;
    std::vector<ElfFile::Segment> code;
  };

  using Objects = std::map<std::pair<Address, size_t>, Object>;  // by where the image is

  void read_list(Address first, Objects& objects);
  Object load(Range image);

  CodeLibrary& library_;
  Memory& memory_;
  std::map<Address, Descriptor> descriptors_;
  Objects objects_;
  RangeMap<Binary*> by_address_;
};

}  // namespace truestack
