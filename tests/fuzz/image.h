#pragma once

#include <unordered_map>

#include "dump/core_process.h"

namespace truestack {

// The sound memory of a real process, from its core file, and what is known of that process.
class Image final : public Memory {
 public:
  explicit Image(const std::string& path);

  void read_all(std::span<Transfer> transfers) override;
  std::vector<Range> heap_mappings() override { return memory.heap_mappings(); }

  // A thread's registers and system call lie here, so that they are corrupted as memory is.
  struct Context {
    std::array<uint64_t, ELF_NGREG> registers;
    BlockedCall call;
  };
  static Address context_of(size_t thread) { return Address::Null + (thread + 1) * kPageBytes; }

  // Unwind tables are slow to load, so walks share them. Corrupted files pile up there, so not all.
  CodeLibrary& library();

  CoreFile core;
  CoreMemory memory;
  Runtime runtime;
  std::vector<SeenThread> threads;
  std::vector<Mapping> mappings;

 private:
  std::string_view page_at(Address start);

  std::unordered_map<Address, std::string> pages_;
  std::optional<CodeLibrary> library_;
  size_t library_uses_ = 0;
};

}  // namespace truestack
