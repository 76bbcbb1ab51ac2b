#include "native/unwind/unwind_rule.h"

#include <dwarf.h>

#include <algorithm>

namespace truestack {
namespace {

using Value = std::optional<uint64_t>;

Value plus(Value value, uint64_t offset) { return value ? Value(*value + offset) : std::nullopt; }

// Evaluates the operations that compilers, linkers and OpenSSL's assembly put into unwind tables.
class Calculator {
 public:
  Calculator(const Registers& registers, Value cfa, const Capture& capture)
      : registers_(registers), cfa_(cfa), capture_(capture) {}

  Value evaluate(const DwarfExpression& formula) {
    for (const DwarfStep& step : formula) {
      const Value result = perform(step);
      if (!result || depth_ == stack_.size()) return std::nullopt;
      stack_[depth_++] = *result;
    }
    return pop();
  }

 private:
  Value pop() { return depth_ == 0 ? std::nullopt : Value(stack_[--depth_]); }

  Value in_register(uint64_t number) const {
    // The rule for the PLT looks at rip.
    const bool is_pc = registers_.cpu() == Cpu::X64 && number == return_column(Cpu::X64);
    return is_pc ? value_of(registers_.pc) : registers_.get(number);
  }

  Value perform(const DwarfStep& step) {
    const uint64_t code = step.code;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) return code - DW_OP_lit0;
    if (code >= DW_OP_const1u && code <= DW_OP_consts) return step.first;
    if (code >= DW_OP_breg0 && code <= DW_OP_breg31)
      return plus(in_register(code - DW_OP_breg0), step.first);
    if (code == DW_OP_bregx) return plus(in_register(step.first), step.second);
    if (code == DW_OP_call_frame_cfa) return cfa_;
    const Value top = pop();
    if (!top) return std::nullopt;
    if (code == DW_OP_deref) return capture_.word_at(Address{*top});
    if (code == DW_OP_plus_uconst) return *top + step.first;
    const Value below = pop();
    return below ? combine(step.code, *below, *top) : std::nullopt;
  }

  static Value combine(uint8_t code, uint64_t a, uint64_t b) {
    switch (code) {
      case DW_OP_plus:
        return a + b;
      case DW_OP_minus:
        return a - b;
      case DW_OP_mul:
        return a * b;
      case DW_OP_and:
        return a & b;
      case DW_OP_or:
        return a | b;
      case DW_OP_shl:
        return b < 64 ? a << b : 0;
      case DW_OP_ge:
        return static_cast<int64_t>(a) >= static_cast<int64_t>(b) ? 1 : 0;
      default:
        return std::nullopt;
    }
  }

  const Registers& registers_;
  Value cfa_;
  const Capture& capture_;
  std::array<uint64_t, 16> stack_{};
  size_t depth_ = 0;
};

}  // namespace

const UnwindRule::Saved* UnwindRule::find_saved(size_t number) const {
  const auto found = std::ranges::find(saved, number, &Saved::number);
  return found == saved.end() ? nullptr : &*found;
}

Value UnwindRule::cfa(const Registers& registers, const Capture& capture) const {
  return cfa_formula.empty() ? plus(registers.get(cfa_register), static_cast<uint64_t>(cfa_offset))
                             : Calculator(registers, std::nullopt, capture).evaluate(cfa_formula);
}

Registers UnwindRule::apply(const Registers& registers, uint64_t cfa,
                            const Capture& capture) const {
  const Cpu cpu = registers.cpu();
  Registers caller = registers;
  for (const Saved& each : saved) {
    const Address slot = Address{cfa} + each.offset;
    if (!each.formula.empty()) {
      caller.set(each.number, Calculator(registers, cfa, capture).evaluate(each.formula));
    } else if (slot >= registers.sp()) {
      // In an epilogue, tables still list the registers that have been popped.
      caller.set(each.number, capture.word_at(slot));
    }
  }
  caller.pc = without_signature(caller.get(return_column(cpu)).value_or(0), cpu);
  caller.keep_only(preserved_registers(cpu));
  caller.set(caller.sp_number(), cfa);
  return caller;
}

Registers interrupted_registers(Address sp, const Capture& capture) {
  // In the ucontext: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip.
  constexpr std::array<uint8_t, 17> kX64Places = {13, 12, 14, 11, 9, 8, 10, 15, 0,
                                                  1,  2,  3,  4,  5, 6, 7,  16};
  constexpr int64_t kX64Start = 40;
  constexpr int64_t kArm64Start = 312;  // after a siginfo and the head of the ucontext
  const Cpu cpu = capture.registers.cpu();
  const size_t count = cpu == Cpu::X64 ? kX64Places.size() - 1 : Registers::kCount;
  const auto word = [&](size_t number) {
    return capture.word_at(cpu == Cpu::X64 ? sp + kX64Start + kX64Places[number] * kPointerSize
                                           : sp + kArm64Start + number * kPointerSize);
  };
  Registers registers(cpu);
  for (size_t number = 0; number < count; ++number) registers.set(number, word(number));
  registers.pc = Address{word(count).value_or(0)};
  return registers;
}

}  // namespace truestack
