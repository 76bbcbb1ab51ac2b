#pragma once

// Leads the calls that libraries make of each other's functions to stand-ins of ours. These stay
// for the life of the process, and pass calls on once the agent has stopped.

#include <cstdint>
#include <span>

namespace truestack::loader {

// At the start no other thread loads libraries, and some have yet to run their constructors.
enum class Entrance : uint8_t { AtStart, Later };

// The addresses that a library is loaded at.
struct Extent {
  uint64_t start = 0;
  uint64_t size = 0;

  bool contains(const void* address) const {
    return reinterpret_cast<uint64_t>(address) - start < size;
  }
};

Extent extent_around(const void* address);

// A function that the kernel maps into every process. Null if there is none.
void* find_in_vdso(const char* name);

// For an agent that was not preloaded: has the libraries that are loaded now call the stand-ins
// that it exports.
void redirect_imports(void* own_handle);

struct Diversion {
  const char* name;
  void* stand_in;
  void** next;  // gets the function that it stands in for
};

// For stand-ins that are not exported, in their order. Libraries that are loaded later call them
// too. False if it has stopped at one, because the program itself defines that or the system
// refuses.
bool divert(std::span<const Diversion> diversions, Entrance entrance);

}  // namespace truestack::loader
