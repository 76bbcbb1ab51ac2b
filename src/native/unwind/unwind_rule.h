#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "native/unwind/capture.h"

namespace truestack {

// One step of a DWARF expression, as libdw decodes it.
struct DwarfStep {
  uint8_t code = 0;
  uint64_t first = 0;
  uint64_t second = 0;
};

using DwarfExpression = std::vector<DwarfStep>;

// How to get from the registers at one instruction to those of the caller. The CFA is the value
// that the stack pointer had before the call.
struct UnwindRule {
  enum class Kind : uint8_t {
    Call,
    Root,    // nothing called it
    Signal,  // the return from a handler: the kernel saved all registers on the stack
  };

  struct Saved {
    uint8_t number = 0;
    int64_t offset = 0;       // from the CFA
    DwarfExpression formula;  // in place of the offset; gives the value itself
  };

  Kind kind = Kind::Call;
  uint8_t cfa_register = 0;
  int64_t cfa_offset = 0;
  DwarfExpression cfa_formula;  // in place of those two
  std::vector<Saved> saved;     // the others are unchanged

  const Saved* find_saved(size_t number) const;
  std::optional<uint64_t> cfa(const Registers& registers, const Capture& capture) const;

  // The registers of the caller. Its pc is null if the return address is not known.
  Registers apply(const Registers& registers, uint64_t cfa, const Capture& capture) const;
};

// The number that DWARF gives to the return address.
constexpr uint8_t return_column(Cpu cpu) { return cpu == Cpu::X64 ? 16 : 30; }

// A bit for each register that a function must preserve.
constexpr uint32_t preserved_registers(Cpu cpu) { return cpu == Cpu::X64 ? 0xF048 : 0x3FF8'0000; }

// Clears the bits with which aarch64 signs a return address.
constexpr Address without_signature(uint64_t address, Cpu cpu) {
  return Address{cpu == Cpu::Arm64 ? address & 0xFFFF'FFFF'FFFF : address};
}

// The registers that the kernel saved for a signal handler whose return left the stack at `sp`.
Registers interrupted_registers(Address sp, const Capture& capture);

}  // namespace truestack
