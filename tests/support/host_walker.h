#pragma once

#include <memory>

#include "engines/bpf/abi.h"
#include "engines/decoder.h"

namespace truestack {

struct HostWalk;

// The walker as the kernel has it, and its decoder, in an ordinary process.
class HostWalker {
 public:
  HostWalker(const Runtime& runtime, Memory& memory);
  HostWalker(const HostWalker&) = delete;
  HostWalker& operator=(const HostWalker&) = delete;
  ~HostWalker();

  // They last until the next call.
  std::span<const ThreadStack> read(Address thread_pointer, Address stack_pointer);

 private:
  std::unique_ptr<HostWalk> walk_;
};

}  // namespace truestack
