#include "native/unwind/unwinder.h"

// Each step takes the first of these that applies:
//
// 1. The unwind table of the file, or of the object that a JIT has registered.
// 2. The instructions at the pc, if they lead straight out of the function.
// 3. The return address of a leaf that has no frame, or the frame pointer.
//
// The third is a guess, and is taken only if a call instruction precedes the address that it gives.
// The stack is never searched for likely addresses: it is full of those of calls that have ended.

#include <algorithm>

#include "native/unwind/machine_code.h"

namespace truestack {
namespace {

constexpr size_t kMostFrames = 16 * 1024;
constexpr int64_t kRecordBytes = 2 * kPointerSize;  // a saved frame pointer and a return address
constexpr uint64_t kStackAlignment = 16;

class Walk {
 public:
  Walk(AddressSpace& space, const Capture& capture, std::vector<NativeFrame>& frames,
       Address evaluator)
      : space_(space),
        capture_(capture),
        frames_(frames),
        evaluator_(evaluator),
        cpu_(capture.registers.cpu()),
        registers_(capture.registers) {}

  // Innermost first.
  void run() {
    frames_.clear();
    Outcome outcome = Outcome::Caller;
    while (outcome == Outcome::Caller && frames_.size() < kMostFrames) outcome = step();
    if (outcome != Outcome::Root && (frames_.empty() || !frames_.back().is_gap()))
      frames_.emplace_back();
  }

  const std::optional<Registers>& before_signal() const { return before_signal_; }

 private:
  enum class Outcome : uint8_t { Caller, Root, Lost };

  // A return address may be the first of the next function.
  Address inside() const { return is_interrupted_ ? registers_.pc : registers_.pc + -1; }

  Outcome step() {
    if (registers_.pc == Address::Null) return Outcome::Lost;
    AddressSpace::Code code = space_.find(inside(), has_guessed_);
    if (code.source == nullptr) return Outcome::Lost;
    Site* site = code.binary != nullptr ? &code.binary->site_at(code.address) : nullptr;
    std::optional<UnwindRule> decoded;
    if (site == nullptr || !site->rule) decoded = rule_from_instructions(code_at_pc(), cpu_);
    if (site == nullptr && !is_trampoline(decoded)) {
      if (const auto object = space_.find_in_jit_objects(inside()); object.binary != nullptr) {
        code = object;
        site = &code.binary->site_at(code.address);
      }
    }
    add_frame(code, site);
    if (site != nullptr && site->rule) return follow(*site->rule, *site);
    has_guessed_ = true;
    return decoded ? follow(*decoded, {}) : guess();
  }

  // CPython makes one for each function. They spare us the search for a JIT's objects.
  bool is_trampoline(const std::optional<UnwindRule>& rule) const {
    return rule && !is_interrupted_ && rule->cfa_offset == kRecordBytes &&
           std::string_view(code_).substr(0, kCallBytes).ends_with("\xff\xd1");
  }

  std::string_view code_at_pc() {
    const Address start = registers_.pc + -kCallBytes;
    if (auto both = space_.memory().bytes({start, kCallBytes + kExitBytes})) {
      code_ = std::move(*both);
    } else {  // at an edge of its mapping
      code_ = std::string(kCallBytes, '\0') + read_code(registers_.pc, kExitBytes);
    }
    return std::string_view(code_).substr(kCallBytes);
  }

  std::string read_code(Address start, size_t size) {
    auto bytes = space_.memory().bytes({start, size});
    if (!bytes) bytes = space_.memory().bytes({start, std::min(size, rest_of_page(start))});
    return bytes.value_or("");
  }

  void add_frame(const AddressSpace::Code& code, Site* site) {
    NativeFrame frame{code.source, code.address, code.address};
    function_ = Address::Null;
    if (site != nullptr && site->function_start) {
      frame.function_start = *site->function_start;
      function_ = inside() + (frame.function_start - code.address);
      frame.is_evaluator = function_ == evaluator_;
    }
    // No symbol may say whose a fragment is, but the evaluator's has the evaluator's callers.
    if (site != nullptr && !frames_.empty()) {
      NativeFrame& callee = frames_.back();
      site->calls_evaluator = site->calls_evaluator || callee.is_evaluator;
      if (was_in_fragment_ && site->calls_evaluator && callee.source == code.source)
        callee.is_evaluator = true;
    }
    was_in_fragment_ = site != nullptr && site->is_in_fragment;
    frames_.push_back(frame);
  }

  Outcome follow(const UnwindRule& rule, const Site& site) {
    if (rule.kind == UnwindRule::Kind::Root) return Outcome::Root;
    if (rule.kind == UnwindRule::Kind::Signal) {
      registers_ = interrupted_registers(registers_.sp(), capture_);
      if (!before_signal_) before_signal_ = registers_;
      is_interrupted_ = true;
      return Outcome::Caller;
    }
    const size_t fp = registers_.fp_number();
    if (rule.cfa_register == fp && !registers_.fp() && cpu_ == Cpu::X64)
      return follow_without_fp(rule, site.is_in_fragment);
    std::optional<uint64_t> cfa = rule.cfa(registers_, capture_);
    if (is_sp_too_low_ && rule.cfa_register != fp) {
      const UnwindRule::Saved* record = rule.find_saved(fp);
      if (record == nullptr || !registers_.fp()) return Outcome::Lost;
      cfa = *registers_.fp() - static_cast<uint64_t>(record->offset);
    }
    if (!cfa) return Outcome::Lost;
    const Registers caller = rule.apply(registers_, *cfa, capture_);
    if (caller.pc != Address::Null) return enter(caller);
    if (is_return_address_zero(rule, *cfa)) return Outcome::Root;
    return cpu_ == Cpu::Arm64 && frames_.size() == 1 ? skip_caller_of_leaf(*cfa) : Outcome::Lost;
  }

  // That is how a stack ends whose first function has no table to say so.
  bool is_return_address_zero(const UnwindRule& rule, uint64_t cfa) const {
    const UnwindRule::Saved* slot = rule.find_saved(return_column(cpu_));
    return slot != nullptr && slot->formula.empty() && !has_guessed_ && cpu_ == Cpu::Arm64 &&
           capture_.word_at(Address{cfa} + slot->offset) == 0;
  }

  Outcome enter(const Registers& caller) {
    // Only a leaf that keeps its return address in a register uses no stack.
    if (caller.sp() < registers_.sp() || (caller.sp() == registers_.sp() && !is_interrupted_))
      return Outcome::Lost;
    frames_.back().stack = {registers_.sp(), caller.sp() - registers_.sp()};
    registers_ = caller;
    is_interrupted_ = is_sp_too_low_ = false;
    return Outcome::Caller;
  }

  // The target of the call that `address` returns from: null if it was indirect, and nothing if
  // `address` is no return address.
  std::optional<Address> call_before(std::optional<uint64_t> word) {
    const Address address = without_signature(word.value_or(0), cpu_);
    if (address == Address::Null || space_.find(address + -1, true).source == nullptr)
      return std::nullopt;
    std::string code = space_.memory().bytes({address + -kCallBytes, kCallBytes}).value_or("");
    if (code.empty())
      code = read_code(Address{value_of(address) / kCallBytes * kCallBytes},
                       value_of(address) % kCallBytes);
    code.insert(0, kCallBytes - code.size(), '\0');
    const auto call = call_at_end(code, cpu_);
    if (!call) return std::nullopt;
    return call->distance ? address + *call->distance : Address::Null;
  }

  // /proc doesn't tell a blocked thread's frame pointer. The prologue tells where it must point,
  // give or take the arguments of a call. Further up, only a call of this very function counts.
  Outcome follow_without_fp(const UnwindRule& rule, bool is_in_fragment) {
    constexpr uint64_t kMostArgumentBytes = 48;
    constexpr uint64_t kLargestFrame = 16 * 1024;
    if (function_ == Address::Null) return Outcome::Lost;
    int64_t lowest = -kRecordBytes;
    for (const UnwindRule::Saved& saved : rule.saved) lowest = std::min(lowest, saved.offset);
    const auto expected =
        is_in_fragment || rule.cfa_offset != kRecordBytes
            ? std::nullopt
            : bytes_below_frame_pointer(read_code(function_, kPrologueBytes),
                                        static_cast<uint64_t>(-(lowest + kRecordBytes)));
    const uint64_t least = value_of(registers_.sp()) + expected.value_or(0);
    const uint64_t first = least / kStackAlignment * kStackAlignment;
    for (uint64_t fp = first; fp - first < kLargestFrame; fp += kStackAlignment) {
      const auto word = capture_.word_at(Address{fp} + rule.cfa_offset + -kPointerSize);
      if (!word) break;
      const auto target = call_before(word);
      if (!target || (target != function_ && (!expected || fp > least + kMostArgumentBytes)))
        continue;
      registers_.set(registers_.fp_number(), fp);
      return enter(rule.apply(registers_, fp + static_cast<uint64_t>(rule.cfa_offset), capture_));
    }
    return Outcome::Lost;
  }

  // Nor does /proc tell the link register. The caller's record is at the bottom of its frame.
  Outcome skip_caller_of_leaf(uint64_t cfa) {
    if (!call_before(capture_.word_at(Address{cfa} + kPointerSize))) return Outcome::Lost;
    frames_.emplace_back();
    return follow_record(cfa);
  }

  Outcome guess() {
    const Address sp = registers_.sp();
    // At a call the stack is aligned, so this is where a function without a frame finds itself.
    if (cpu_ == Cpu::X64 && is_interrupted_ && value_of(sp) % kStackAlignment == kPointerSize &&
        call_before(capture_.word_at(sp))) {
      Registers caller = registers_;
      caller.keep_only(preserved_registers(cpu_));
      caller.pc = Address{*capture_.word_at(sp)};
      caller.set(caller.sp_number(), value_of(sp + kPointerSize));
      return enter(caller);
    }
    const uint64_t fp = registers_.fp().value_or(0);
    if (Address{fp} < sp || fp % kPointerSize != 0) return Outcome::Lost;
    if (is_leaf_without_record(fp)) return follow_link_register();
    const auto target = call_before(capture_.word_at(Address{fp} + kPointerSize));
    if (!target) return Outcome::Lost;
    // Code that leaves the frame pointer alone would seem to be called by its caller's caller.
    if (!may_have_led_here(*target)) frames_.emplace_back();
    return follow_record(fp);
  }

  Address link_register() const {
    return without_signature(registers_.get(return_column(cpu_)).value_or(0), cpu_);
  }

  // As in aarch64's vDSO. After a call of its own, the link register would point into this
  // function, which has no table.
  bool is_leaf_without_record(uint64_t fp) {
    if (cpu_ != Cpu::Arm64 || !is_interrupted_) return false;
    const Address link = link_register();
    const auto recorded = capture_.word_at(Address{fp} + kPointerSize);
    if (link == without_signature(recorded.value_or(0), cpu_)) return false;
    const auto target = call_before(value_of(link));
    if (!target || !may_have_led_here(*target)) return false;
    const AddressSpace::Code caller = space_.find(link + -1, true);
    return caller.binary != nullptr && caller.binary->site_at(caller.address).rule;
  }

  Outcome follow_link_register() {
    Registers caller = Registers::from_sp_and_pc(registers_.sp(), link_register(), cpu_);
    caller.set(caller.fp_number(), registers_.fp());
    const Outcome outcome = enter(caller);
    is_sp_too_low_ = true;
    return outcome;
  }

  // A function with a table is not this one, unless it is a stub that jumps on.
  bool may_have_led_here(Address target) {
    if (target == Address::Null) return true;
    const AddressSpace::Code code = space_.find(target, true);
    if (code.binary == nullptr) return true;
    const Site& site = code.binary->site_at(code.address);
    return !site.rule || site.function_start != code.address;
  }

  Outcome follow_record(uint64_t fp) {
    Registers caller = Registers::from_sp_and_pc(
        Address{fp} + kRecordBytes,
        without_signature(capture_.word_at(Address{fp} + kPointerSize).value_or(0), cpu_), cpu_);
    caller.set(caller.fp_number(), capture_.word_at(Address{fp}));
    const Outcome outcome = enter(caller);
    is_sp_too_low_ = cpu_ == Cpu::Arm64;
    has_guessed_ = true;
    return outcome;
  }

  AddressSpace& space_;
  const Capture& capture_;
  std::vector<NativeFrame>& frames_;
  Address evaluator_;
  Cpu cpu_;

  // Of the frame at hand.
  Registers registers_;
  Address function_{};
  std::string code_;            // from kCallBytes before the pc
  bool is_interrupted_ = true;  // the pc is no return address
  bool is_sp_too_low_ = false;  // on aarch64, a frame record needn't be at the top of its frame

  bool was_in_fragment_ = false;
  bool has_guessed_ = false;
  std::optional<Registers> before_signal_;
};

}  // namespace

void unwind(AddressSpace& space, const Capture& capture, std::vector<NativeFrame>& frames,
            Address evaluator) {
  constexpr int kAttempts = 3;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    space.begin_capture(capture.time_ns);
    Walk(space, capture, frames, evaluator).run();
    std::ranges::reverse(frames);
    if (space.confirm()) return;
  }
  frames.assign(1, {});
}

std::optional<Registers> registers_before_signal(AddressSpace& space, const Capture& capture) {
  std::vector<NativeFrame> frames;
  space.begin_capture(capture.time_ns);
  Walk walk(space, capture, frames, Address::Null);
  walk.run();
  return walk.before_signal();
}

std::string_view copy_stack(AddressSpace& space, Address sp, std::string& buffer) {
  constexpr size_t kLargestCopy = 1U << 20U;
  constexpr size_t kBlindPages = 32;
  const Address end = space.end_of_stack(sp);
  const size_t size = end == Address::Null ? 0 : std::min<size_t>(end - sp, kLargestCopy);
  buffer.resize(std::max({buffer.size(), size, kBlindPages * kPageBytes}));
  if (size != 0 && space.memory().read({sp, size}, buffer.data())) return {buffer.data(), size};

  // Reading the mappings would keep the thread stopped for too long.
  std::array<Transfer, kBlindPages> pages;
  Address next = sp;
  for (Transfer& page : pages) {
    page = {{next, rest_of_page(next)}, &buffer[next - sp]};
    next = page.from.end();
  }
  space.memory().read_all(pages);
  const auto* missing = std::ranges::find(pages, false, &Transfer::done);
  return {buffer.data(), (missing == pages.end() ? next : missing->from.start) - sp};
}

}  // namespace truestack
