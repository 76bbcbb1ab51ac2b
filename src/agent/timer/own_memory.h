#pragma once

#include <array>
#include <cstdint>

namespace truestack::timer {

// Reads our own process from a signal handler, at addresses that may be anything. It can't fault.
// It is ready when it is all zeros.
class OwnMemory {
 public:
  // Call before each sample. Pages stay proved for as long as `era` is the same, and not 0.
  void forget(int tid, uint64_t era);

  // Through the kernel. Where a sandbox refuses that, as `read_unshared` does.
  bool read(void* to, uint64_t size, uint64_t from);

  // For memory that no other thread can unmap meanwhile. It is proved to be there, and then copied,
  // which is ten times as fast.
  bool read_unshared(void* to, uint64_t size, uint64_t from);

 private:
  static constexpr uint64_t kLineBytes = 1024;
  static constexpr uint64_t kLines = 32;

  bool copy_in_kernel(void* to, uint64_t size, uint64_t from);
  bool prove(uint64_t page);

  int tid_;
  bool is_refused_;
  uint64_t era_;
  std::array<uint64_t, 256> proven_pages_;
  std::array<uint64_t, kLines> line_numbers_;
  std::array<std::array<char, kLineBytes>, kLines> lines_;
};

}  // namespace truestack::timer
