#include "native/unwind/capture.h"

namespace truestack {

Registers Registers::from_kernel(std::span<const uint64_t> words, Cpu cpu) {
  // Where the kernel has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp and r8 to r15.
  constexpr std::array<uint8_t, 16> kX64Places = {10, 12, 11, 5, 13, 14, 4, 19,
                                                  9,  8,  7,  6, 3,  2,  1, 0};
  constexpr size_t kX64Pc = 16;
  Registers registers(cpu);
  if (cpu == Cpu::X64 && words.size() > kX64Places[registers.sp_number()]) {
    for (size_t i = 0; i < kX64Places.size(); ++i) registers.set(i, words[kX64Places[i]]);
    registers.pc = Address{words[kX64Pc]};
  } else if (cpu == Cpu::Arm64 && words.size() > kCount) {
    for (size_t i = 0; i < kCount; ++i) registers.set(i, words[i]);
    registers.pc = Address{words[kCount]};
  }
  return registers;
}

Registers Registers::from_sp_and_pc(Address sp, Address pc, Cpu cpu) {
  Registers registers(cpu);
  registers.set(registers.sp_number(), value_of(sp));
  registers.pc = pc;
  return registers;
}

}  // namespace truestack
