#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <ucontext.h>

#include <cstring>

#include "analysis/code/plumbing.h"
#include "model/native_names.h"
#include "native/symbols/demangle.h"
#include "native/symbols/jit_symbols.h"
#include "native/unwind/machine_code.h"
#include "native/unwind/unwinder.h"
#include "target/native_stacks.h"

namespace truestack {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;
using testing::IsSupersetOf;

TEST(PlainName, ReadsRust) {
  EXPECT_EQ(plain_name("_ZN4crab4spin17h0123456789abcdefE"), "crab::spin");
  EXPECT_EQ(plain_name("_ZN4crab4spin17h0123456789abcdefE.llvm.1234"), "crab::spin");
  EXPECT_EQ(plain_name("_RNvCs15kBYyAo9fc_7mycrate7example"), "mycrate::example");
  EXPECT_EQ(plain_name("_Realize"), "_Realize");
}

TEST(PlainName, DropsAbiTags) { EXPECT_EQ(plain_name("_ZN3app6crunchB2v1B3abcEx"), "app::crunch"); }

TEST(PlainName, ReadsCython) {
  EXPECT_EQ(plain_name("__pyx_pw_5numpy_6random_10_generator_9Generator_13random"),
            "numpy.random._generator.Generator.random");
  EXPECT_EQ(plain_name("__pyx_f_5numpy_6random_7_common_double_fill.constprop.0"),
            "numpy.random._common.double_fill");
  EXPECT_EQ(plain_name("__pyx_pw_3app_3add_up"), "app.add_up");
  EXPECT_EQ(plain_name("__pyx_fuse_1__pyx_f_3app_total"), "app.total");
  for (const char* other : {"__pyx_pymod_exec_app", "__pyx_f_", "__pyx_f_99x", "__pyx_fuse_"})
    EXPECT_EQ(plain_name(other), other);
}

TEST(PlainName, KeepsTheCopiesOfAFunctionTogether) {
  for (const char* copy : {"sort.cold", "sort.part.0.cold", "sort.lto_priv.12", "sort@@GLIBC_2.2"})
    EXPECT_EQ(plain_name(copy), "sort");
  for (const char* other : {"sort@plt", "py::Tea.cold:/app.py", "a.part.b"})
    EXPECT_EQ(plain_name(other), other);
}

TEST(PerfMap, LeavesAHalfWrittenLineForLater) {
  Symbols symbols;
  EXPECT_EQ(add_perf_map("10 8 one\n20 8 tw", symbols), 9);
  EXPECT_EQ(symbols.size(), 1);
}

TEST(MachineCode, FindsTheCallBeforeAReturnAddress) {
  EXPECT_EQ(call_at_end("\x90\x90\x90\xe8\xf0\xff\xff\xff", Cpu::X64)->distance, -16);
  for (const auto code :
       {"\x90\x90\x90\x90\x90\x90\xff\xd0"sv, "\x90\x90\xff\x15\x01\x02\x03\x04"sv,
        "\x90\x90\x90\x90\xff\x54\x24\x08"sv})
    EXPECT_FALSE(call_at_end(code, Cpu::X64).value().distance);
  EXPECT_FALSE(call_at_end("\x90\x90\x90\x90\x90\x90\xff\xe0", Cpu::X64));  // a jump
  EXPECT_EQ(call_at_end("\xfe\xff\xff\x97", Cpu::Arm64)->distance, -12);    // bl .-8
  EXPECT_TRUE(call_at_end("\x60\x00\x3f\xd6"sv, Cpu::Arm64));
  EXPECT_FALSE(call_at_end("\xc0\x03\x5f\xd6", Cpu::Arm64));
}

TEST(MachineCode, UnwindsEachInstructionOfATrampoline) {
  const auto offsets = [](std::string_view code, std::initializer_list<size_t> starts) {
    std::vector<int64_t> found;
    for (const size_t start : starts)
      found.push_back(rule_from_instructions(code.substr(start), Cpu::X64).value().cfa_offset);
    return found;
  };
  EXPECT_THAT(offsets("\x48\x83\xec\x08\xff\xd1\x48\x83\xc4\x08\xc3", {0, 4, 6, 10}),
              ElementsAre(8, 16, 16, 8));
  EXPECT_THAT(offsets("\x55\x48\x89\xe5\xff\xd1\x5d\xc3", {0, 1, 4, 6, 7}),
              ElementsAre(8, 16, 16, 16, 8));
}

// One page of generated code.
class CodePage : public Memory {
 public:
  static constexpr Range kRange{Address{0x10000}, 4096};

  void read_all(std::span<Transfer> transfers) override {
    for (Transfer& each : transfers) {
      each.done = kRange.contains(each.from);
      if (each.done) std::memcpy(each.to, &code_[each.from.start - kRange.start], each.from.size);
    }
  }
  void put(uint64_t address, std::string_view code) {
    code_.replace(Address{address} - kRange.start, code.size(), code);
  }

 private:
  std::string code_ = std::string(kRange.size, '\0');
};

TEST(Unwind, FollowsRecordsAndSignalsOnArm64) {
  constexpr uint64_t kSp = 0x80000;
  constexpr uint64_t kSigned = 0x002A'0000'0000'0000;
  CodePage page;
  page.put(0x10100, "\x60\x00\x3f\xd6"sv);                  // blr x3
  page.put(0x10200, "\x68\x11\x80\xd2\x01\x00\x00\xd4"sv);  // rt_sigreturn
  page.put(0x10300, "\xc0\x03\x5f\xd6");                    // ret
  page.put(0x10400, "\xc0\x03\x5f\xd6");
  CodeLibrary library;
  AddressSpace space(library, page, {{.range = CodePage::kRange, .executable = true}});

  // A handler is about to return. It interrupted a leaf, whose caller has a frame record.
  std::vector<uint64_t> stack(200);
  const auto saved = std::span(stack).subspan(312 / 8);
  saved[29] = kSp + 8 * 150;
  saved[30] = 0x10504;
  saved[31] = kSp + 8 * 140;
  saved[32] = 0x10400;
  stack[151] = kSigned | 0x10104;
  Capture capture{Registers::from_sp_and_pc(Address{kSp}, Address{0x10300}, Cpu::Arm64),
                  {reinterpret_cast<const char*>(stack.data()), 8 * stack.size()}};
  capture.registers.set(30, 0x10200);

  std::vector<NativeFrame> frames;
  unwind(space, capture, frames);
  std::vector<uint64_t> addresses;
  std::ranges::transform(frames, std::back_inserter(addresses), &NativeFrame::address);
  EXPECT_THAT(addresses, ElementsAre(0, 0x10103, 0x10503, 0x10400, 0x101FF, 0x10300));
}

#ifdef __x86_64__

// The names in our own stack, of which `limit` bytes are copied. A gap is an empty name.
[[gnu::noinline]] std::vector<std::string> own_stack(size_t limit) {
  ProcessMemory memory(getpid());
  CodeLibrary library;
  AddressSpace space(library, memory, getpid());
  ucontext_t context{};
  getcontext(&context);
  const auto value = [&](int number) {
    return static_cast<uint64_t>(context.uc_mcontext.gregs[number]);
  };
  Capture capture{Registers::from_sp_and_pc(Address{value(REG_RSP)}, Address{value(REG_RIP)})};
  capture.registers.set(capture.registers.fp_number(), value(REG_RBP));
  capture.registers.set(3, value(REG_RBX));
  std::string buffer;
  capture.stack = copy_stack(space, capture.registers.sp(), buffer).substr(0, limit);
  std::vector<NativeFrame> frames;
  unwind(space, capture, frames);
  std::vector<std::string> names;
  names.reserve(frames.size());
  for (const NativeFrame& frame : frames)
    names.push_back(frame.is_gap() ? "" : frame.names().front().name);
  return names;
}

TEST(Unwind, ReachesTheRootOrShowsAGap) {
  const std::string leaf = "truestack::(anonymous namespace)::own_stack";
  const auto whole = own_stack(SIZE_MAX);
  EXPECT_EQ(whole.front(), "_start");
  EXPECT_THAT(whole, IsSupersetOf({"main", "testing::Test::Run"}));
  EXPECT_THAT(whole.back(), leaf);
  EXPECT_THAT(own_stack(8), ElementsAre("", leaf));
}

#endif

// Native frames are letters, with `E` for the evaluator and `?` for a gap. Python frames are
// digits, and the first `compiled` of them are Nuitka's.
std::string counted_merge(std::string_view native_frames, size_t python_frames,
                          bool is_truncated = false, size_t compiled = 0) {
  CodeLibrary library;
  std::vector<NativeFrame> native;
  for (const char c : native_frames)
    native.push_back({c == '?' ? nullptr : &library.kernel(), native.size(), 0, {}, c == 'E'});
  const Layout layout = make_layout({0x030900F0});
  CodeCache::Entry code{{}, {}, Code(layout, "", "", 0, "", "\x09\x01")};
  CodeCache::Entry stand_in{{}, {}, Code(layout, "", "", 0, "", "")};
  ThreadStack stack{.is_truncated = is_truncated};
  stack.frames.assign(python_frames, {.owner = FrameOwner::Generator, .code = &code});
  for (size_t i = 0; i < compiled; ++i) stack.frames[i].code = &stand_in;
  std::string text;
  int python = 0;
  for (const MergeStep& step : merge_frames({&stack, 1}, layout, {}, native)) {
    if (!step)
      text += std::to_string(python++);
    else
      text += step->is_gap() ? '?' : native_frames[step->address];
  }
  return text;
}

TEST(Merge, CountsEvaluatorsBefore310) {
  EXPECT_EQ(counted_merge("aEbEc", 2), "a0Eb1Ec");
  EXPECT_EQ(counted_merge("aEbE", 1), "a0EbE");  // it has not linked its frame yet
  EXPECT_EQ(counted_merge("?bEc", 3), "01?b2Ec");
  EXPECT_EQ(counted_merge("?", 2), "01?");
  EXPECT_EQ(counted_merge("abc", 2), "01?abc");  // on another stack, as a fiber has
  EXPECT_EQ(counted_merge("aEbEcEd", 2, true), "0Ec1Ed");
}

TEST(Merge, PutsNoOuterNativeFrameInsideACompiledOne) {
  EXPECT_EQ(counted_merge("abc", 2, false, 2), "01?c");
  EXPECT_EQ(counted_merge("abEc", 2, false, 1), "0?1Ec");
}

// Frames are NAME:FILE, and Python's have no file.
std::vector<std::string> folded(std::initializer_list<std::string_view> frames) {
  Stacks stacks;
  StackId stack{};
  for (const std::string_view frame : frames) {
    const size_t colon = frame.find(':');
    Function function{colon == std::string_view::npos ? FrameKind::Python : FrameKind::Native,
                      stacks.intern(frame.substr(0, colon)),
                      stacks.intern(frame.substr(colon + 1))};
    if (frame == kUnnamedJitCode) function.kind = FrameKind::Jit;
    stack =
        stacks.push(stack, stacks.intern(Frame{.function = stacks.intern(function), .address = 1}));
  }
  std::vector<FrameId> kept;
  stacks.unfold(PlumbingFolder(stacks).fold(stack), kept);
  std::vector<std::string> names;
  names.reserve(kept.size());
  for (const FrameId frame : kept) names.push_back(stacks[stacks[stacks[frame].function].name]);
  return names;
}

TEST(Plumbing, IsFoldedAndWorkIsNot) {
  EXPECT_THAT(folded({"_start:/bin/python3", "__libc_start_main:/libc.so.6", "0x12:/bin/python3",
                      kUnnamedJitCode, "run", "_PyEval_EvalFrameDefault:/bin/python3",
                      "method_vectorcall:/libpython3.12.so.1.0", "list_sort:/bin/python3",
                      "wrap_up:/ext.so", "0x34:/libc.so.6", kUnnamedJitCode}),
              ElementsAre("run", "list_sort", "wrap_up", "0x34", kUnnamedJitCode));
  EXPECT_THAT(folded({"clone3:/libc.so.6", "worker:/ext.so", "callback"}),
              ElementsAre("clone3", "worker", "callback"));
  EXPECT_THAT(folded({"run", kUnnamedJitCode, "_PyEval_EvalFrameDefault:/bin/python3"}),
              ElementsAre("run"));
  EXPECT_THAT(folded({"run", "__Pyx_CyFunction_Vectorcall_O:/fast.so", "fast.outer:/fast.so"}),
              ElementsAre("run", "fast.outer"));
  EXPECT_THAT(folded({"Py_RunMain:/bin/python3"}), ElementsAre("Py_RunMain"));
}

}  // namespace
}  // namespace truestack
