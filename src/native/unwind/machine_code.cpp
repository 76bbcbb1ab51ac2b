#include "native/unwind/machine_code.h"

#include "os/memory/view.h"

namespace truestack {
namespace {

using namespace std::string_view_literals;

constexpr uint8_t kRbp = 6;
constexpr uint8_t kRsp = 7;
constexpr uint8_t kArm64Sp = 31;
constexpr auto kCopySpToFp = "\x48\x89\xe5"sv;  // mov %rsp,%rbp

bool take(std::string_view& code, std::string_view instruction) {
  if (!code.starts_with(instruction)) return false;
  code.remove_prefix(instruction.size());
  return true;
}

// Takes `add $N,%rsp` or `sub $N,%rsp`, and returns what it adds.
std::optional<int64_t> take_sp_change(std::string_view& code) {
  const bool is_short = code.starts_with("\x48\x83");
  const size_t size = is_short ? 4 : 7;
  if ((!is_short && !code.starts_with("\x48\x81")) || code.size() < size) return std::nullopt;
  const bool adds = code[2] == '\xc4';
  if (!adds && code[2] != '\xec') return std::nullopt;
  const int64_t amount = is_short ? View(code).get<int8_t>(3) : View(code).get<int32_t>(3);
  code.remove_prefix(size);
  return adds ? amount : -amount;
}

// Of the `call r/m64` that `code` starts with; 0 if it doesn't.
size_t size_of_indirect_call(std::string_view code) {
  const auto operand = View(code).get<uint8_t>(1);
  if (!code.starts_with('\xff') || (operand & 0x38U) != 0x10U) return 0;
  const unsigned mode = operand >> 6U;
  const bool has_index = mode != 3 && (operand & 7U) == 4;
  const unsigned base = (has_index ? View(code).get<uint8_t>(2) : operand) & 7U;
  const size_t size = has_index ? 3 : 2;
  if (mode == 1) return size + 1;
  return mode == 2 || (mode == 0 && base == 5) ? size + 4 : size;
}

std::optional<CallInstruction> x64_call_at_end(std::string_view code) {
  constexpr size_t kDirectSize = 5;
  if (code.size() < kCallBytes) return std::nullopt;
  if (code[code.size() - kDirectSize] == '\xe8')
    return CallInstruction{View(code).get<int32_t>(std::ssize(code) - 4)};
  for (size_t size = 2; size < kCallBytes; ++size) {
    if (size_of_indirect_call(code.substr(code.size() - size)) == size) return CallInstruction{};
  }
  return std::nullopt;
}

std::optional<CallInstruction> arm64_call_at_end(std::string_view code) {
  if (code.size() < 4) return std::nullopt;
  const auto word = View(code).get<uint32_t>(std::ssize(code) - 4);
  if ((word & 0xFC00'0000) == 0x9400'0000)  // bl
    return CallInstruction{int64_t{static_cast<int32_t>(word << 6U)} / 16 - 4};
  if ((word & 0xFEFF'F000) == 0xD63F'0000) return CallInstruction{};  // blr, signed or not
  return std::nullopt;
}

// Follows the instructions that move the stack pointer, until one shows where the frame ends.
// NOLINTBEGIN(modernize-raw-string-literal): these are opcodes, not text
std::optional<UnwindRule> x64_rule(std::string_view code) {
  if (code.starts_with("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"sv))  // rt_sigreturn
    return UnwindRule{UnwindRule::Kind::Signal};
  int64_t moved = 0;
  std::optional<int64_t> fp_slot;  // from the first stack pointer
  bool has_pushed_fp = false;
  while (!code.starts_with('\xc3')) {
    if (take(code, kCopySpToFp)) {
      moved += kPointerSize;
      break;
    }
    if (take(code, "\x55")) {
      moved -= kPointerSize;
      has_pushed_fp = true;
    } else if (take(code, "\x5d")) {
      fp_slot = moved;
      moved += kPointerSize;
    } else if (take(code, "\x5b") || take(code, "\x41\x5c") || take(code, "\x41\x5d") ||
               take(code, "\x41\x5e") || take(code, "\x41\x5f")) {
      moved += kPointerSize;
    } else if (const auto change = take_sp_change(code)) {
      moved += *change;
    } else if (!take(code, "\xf3\x0f\x1e\xfa") && !take(code, "\xff\xd1")) {  // endbr64, call *%rcx
      return std::nullopt;
    }
  }
  UnwindRule rule{.cfa_register = kRsp, .cfa_offset = moved + kPointerSize};
  rule.saved.push_back({return_column(Cpu::X64), -kPointerSize});
  if (fp_slot && !has_pushed_fp) rule.saved.push_back({kRbp, *fp_slot - rule.cfa_offset});
  return rule;
}
// NOLINTEND(modernize-raw-string-literal)

std::optional<UnwindRule> arm64_rule(std::string_view code) {
  constexpr uint32_t kReturn = 0xD65F'03C0;
  constexpr uint32_t kPushRecord = 0xA9BF'7BFD;  // stp x29, x30, [sp, #-16]!
  constexpr uint32_t kCopySp = 0x9100'03FD;      // mov x29, sp
  const auto word = View(code).get<uint32_t>(0);
  if (View(code).get<uint64_t>(0) == 0xD400'0001'D280'1168)  // rt_sigreturn
    return UnwindRule{UnwindRule::Kind::Signal};
  if (word == kReturn || word == kPushRecord) return UnwindRule{.cfa_register = kArm64Sp};
  if (word == kCopySp) return UnwindRule{.cfa_register = kArm64Sp, .cfa_offset = 16};
  return std::nullopt;
}

}  // namespace

std::optional<CallInstruction> call_at_end(std::string_view code, Cpu cpu) {
  return cpu == Cpu::X64 ? x64_call_at_end(code) : arm64_call_at_end(code);
}

std::optional<UnwindRule> rule_from_instructions(std::string_view code, Cpu cpu) {
  return cpu == Cpu::X64 ? x64_rule(code) : arm64_rule(code);
}

std::optional<uint64_t> bytes_below_frame_pointer(std::string_view code, uint64_t pushed_bytes) {
  // Compilers schedule other instructions in between, so this looks at every byte.
  constexpr size_t kReach = 64;
  const size_t start = code.find(kCopySpToFp);
  if (start == std::string_view::npos) return std::nullopt;
  for (code = code.substr(start, kReach); !code.empty(); code.remove_prefix(1)) {
    std::string_view rest = code;
    if (const auto change = take_sp_change(rest); change && *change < 0)
      return pushed_bytes + static_cast<uint64_t>(-*change);
  }
  return pushed_bytes;
}

}  // namespace truestack
