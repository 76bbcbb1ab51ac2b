#include "native/unwind/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdlib>

#include "os/memory/view.h"

namespace truestack {
namespace {

using Steps = std::span<const Dwarf_Op>;

DwarfExpression copy_of(Steps steps) {
  DwarfExpression formula;
  for (const Dwarf_Op& step : steps) formula.push_back({step.atom, step.number, step.number2});
  return formula;
}

// libdw tells where a register is, unless the expression ends in DW_OP_stack_value.
UnwindRule::Saved saved_by(uint8_t number, Steps steps) {
  if (steps[0].atom == DW_OP_regx) return {number, 0, {{DW_OP_bregx, steps[0].number, 0}}};
  if (steps.size() == 2 && steps[0].atom == DW_OP_call_frame_cfa &&
      steps[1].atom == DW_OP_plus_uconst)
    return {number, static_cast<int64_t>(steps[1].number)};
  DwarfExpression formula = copy_of(steps);
  if (formula.back().code == DW_OP_stack_value) {
    formula.pop_back();
  } else {
    formula.push_back({DW_OP_deref});
  }
  return {number, 0, formula};
}

std::optional<UnwindRule> rule_of(Dwarf_Frame* row, Cpu cpu) {
  bool is_signal = false;
  if (dwarf_frame_info(row, nullptr, nullptr, &is_signal) < 0) return std::nullopt;
  if (is_signal) return UnwindRule{UnwindRule::Kind::Signal};

  UnwindRule rule;
  Dwarf_Op* steps = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(row, &steps, &count) != 0 || count == 0) return std::nullopt;
  if (count == 1 && steps->atom == DW_OP_bregx && steps->number < Registers::kCount) {
    rule.cfa_register = static_cast<uint8_t>(steps->number);
    rule.cfa_offset = static_cast<int64_t>(steps->number2);
  } else {
    rule.cfa_formula = copy_of({steps, count});
  }

  const uint32_t wanted = preserved_registers(cpu) | 1U << return_column(cpu);
  for (uint8_t number = 0; number < Registers::kCount; ++number) {
    std::array<Dwarf_Op, 3> room{};
    if ((wanted >> number & 1U) == 0) continue;
    if (dwarf_frame_register(row, number, room.data(), &steps, &count) != 0) return std::nullopt;
    if (count != 0) rule.saved.push_back(saved_by(number, {steps, count}));
    // libdw calls rbx undefined too where it is merely unchanged, so this counts for no other.
    const bool is_undefined = count == 0 && steps != nullptr;
    if (is_undefined && number == return_column(cpu)) return UnwindRule{UnwindRule::Kind::Root};
  }
  return rule;
}

}  // namespace

UnwindTable::UnwindTable(const ElfFile& file)
    : cpu_(file.machine() == EM_AARCH64 ? Cpu::Arm64 : Cpu::X64),
      entries_(dwarf_getcfi_elf(file.handle()), dwarf_cfi_end),
      index_(file.segment(PT_GNU_EH_FRAME)) {}

std::optional<UnwindRule> UnwindTable::rule_at(uint64_t address) const {
  Dwarf_Frame* row = nullptr;
  if (!entries_ || dwarf_cfi_addrframe(entries_.get(), address, &row) != 0) return std::nullopt;
  const std::unique_ptr<void, void (*)(void*)> owner(row, std::free);
  return rule_of(row, cpu_);
}

// libdw tells the range of a row, but not that of its function.
std::optional<uint64_t> UnwindTable::function_start(uint64_t address) const {
  // The one encoding that linkers write: a pointer, a count, and sorted pairs of 32-bit offsets.
  constexpr std::string_view kEncodings = "\x01\x1b\x03\x3b";
  constexpr size_t kHeaderBytes = 12;
  constexpr size_t kPairBytes = 8;
  const std::string_view bytes = index_.bytes;
  if (!bytes.starts_with(kEncodings) || bytes.size() < kHeaderBytes) return std::nullopt;
  const auto number_at = [&](size_t offset) {
    return static_cast<uint64_t>(int64_t{View(bytes.substr(offset)).get<int32_t>(0)});
  };
  std::optional<uint64_t> found;
  size_t low = 0;
  size_t high = std::min(number_at(kHeaderBytes - 4), (bytes.size() - kHeaderBytes) / kPairBytes);
  while (low < high) {
    const size_t middle = (low + high) / 2;
    const uint64_t start = index_.address + number_at(kHeaderBytes + middle * kPairBytes);
    if (start <= address) {
      found = start;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return found;
}

}  // namespace truestack
