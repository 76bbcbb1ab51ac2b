#pragma once

#include <ucontext.h>

namespace truestack::memory {

// Those that an unwinder needs, as they are in the calling function. That must not return before
// the stack has been copied.
[[gnu::always_inline]] inline void read_own_registers(mcontext_t& context) {
#ifdef __aarch64__
  asm volatile(
      "stp x19, x20, [%3, #152]\n stp x21, x22, [%3, #168]\n stp x23, x24, [%3, #184]\n"
      "stp x25, x26, [%3, #200]\n stp x27, x28, [%3, #216]\n stp x29, x30, [%3, #232]\n"
      "mov %0, sp\n adr %1, ."
      : "=&r"(context.sp), "=&r"(context.pc), "+m"(context.regs)
      : "r"(&context.regs[0]));
#else
  greg_t* words = context.gregs;
  asm volatile(
      "mov %%rbx, %0\n mov %%rbp, %1\n mov %%r12, %2\n mov %%r13, %3\n mov %%r14, %4\n"
      "mov %%r15, %5\n mov %%rsp, %6\n lea (%%rip), %%rax\n mov %%rax, %7"
      : "=m"(words[REG_RBX]), "=m"(words[REG_RBP]), "=m"(words[REG_R12]), "=m"(words[REG_R13]),
        "=m"(words[REG_R14]), "=m"(words[REG_R15]), "=m"(words[REG_RSP]), "=m"(words[REG_RIP])
      :
      : "rax");
#endif
}

}  // namespace truestack::memory
