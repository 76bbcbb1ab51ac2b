#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

#include "os/memory/address.h"

namespace truestack {

enum class Cpu : uint8_t { X64, Arm64 };

#ifdef __aarch64__
constexpr Cpu kThisCpu = Cpu::Arm64;
#else
constexpr Cpu kThisCpu = Cpu::X64;
#endif

// The registers of a thread in user mode, as far as they are known, by their numbers in DWARF.
class Registers {
 public:
  static constexpr size_t kCount = 32;

  Registers() = default;
  explicit Registers(Cpu cpu) : cpu_(cpu) {}

  // From the words of a user_regs_struct, as ptrace and NT_PRSTATUS have it, or of a pt_regs.
  static Registers from_kernel(std::span<const uint64_t> words, Cpu cpu = kThisCpu);

  // All that /proc tells of a blocked thread.
  static Registers from_sp_and_pc(Address sp, Address pc, Cpu cpu = kThisCpu);

  Cpu cpu() const { return cpu_; }
  size_t sp_number() const { return cpu_ == Cpu::X64 ? 7 : 31; }
  size_t fp_number() const { return cpu_ == Cpu::X64 ? 6 : 29; }

  std::optional<uint64_t> get(uint64_t number) const {
    if (number >= kCount || (known_ >> number & 1U) == 0) return std::nullopt;
    return values_[number];
  }
  void set(size_t number, std::optional<uint64_t> value) {
    values_.at(number) = value.value_or(0);
    known_ = value ? known_ | 1U << number : known_ & ~(1U << number);
  }
  // `mask` has a bit for each number.
  void keep_only(uint32_t mask) { known_ &= mask; }

  Address sp() const { return Address{values_[sp_number()]}; }
  std::optional<uint64_t> fp() const { return get(fp_number()); }

  Address pc{};

 private:
  Cpu cpu_ = kThisCpu;
  uint32_t known_ = 0;
  std::array<uint64_t, kCount> values_{};
};

// One thread at one moment: all that unwinding needs. It owns nothing.
struct Capture {
  Registers registers;               // without a pc, the user stack is a gap
  std::string_view stack;            // from sp up; it may be cut short
  std::span<const uint64_t> kernel;  // addresses, innermost first
  int64_t time_ns = 0;               // on CLOCK_MONOTONIC; 0 if it was taken just now
  bool ends_in_interrupt = false;    // `kernel` includes the one that took this

  std::optional<uint64_t> word_at(Address address) const {
    const uint64_t offset = address - registers.sp();
    uint64_t word = 0;
    if (offset > stack.size() || stack.size() - offset < sizeof word) return std::nullopt;
    std::memcpy(&word, &stack[offset], sizeof word);
    return word;
  }
};

}  // namespace truestack
