#pragma once

#include <vector>

#include "native/code/address_space.h"
#include "native/unwind/capture.h"

namespace truestack {

struct NativeFrame {
  CodeSource* source = nullptr;  // null for a gap: frames are missing here
  uint64_t address = 0;          // in the source, inside the instruction that runs or calls
  uint64_t function_start = 0;   // in the source; the address again if it is not known
  Range stack;                   // its part of the C stack; empty if that is not known
  bool is_evaluator = false;

  bool is_gap() const { return source == nullptr; }

  // Not for a gap. See CodeSource::names_at.
  std::vector<NativeName> names() const { return source->names_at(address, function_start); }
};

// Replaces `frames` with those of the capture's user stack, outermost first. A chain that can't be
// followed to its root starts with a gap. Frames of the function at `evaluator` are marked.
void unwind(AddressSpace& space, const Capture& capture, std::vector<NativeFrame>& frames,
            Address evaluator = Address::Null);

// If the thread is in a signal handler, the registers of the code that the signal interrupted.
std::optional<Registers> registers_before_signal(AddressSpace& space, const Capture& capture);

// Copies the stack of a thread that is not running into `buffer`, and returns the copy.
std::string_view copy_stack(AddressSpace& space, Address sp, std::string& buffer);

}  // namespace truestack
