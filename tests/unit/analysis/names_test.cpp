#include "formats/perf/names.h"

#include <gtest/gtest.h>

#include "analysis/code/origin.h"
#include "analysis/code/pattern.h"
#include "native/symbols/binary_symbols.h"
#include "native/symbols/demangle.h"
#include "native/symbols/jit_symbols.h"
#include "native/symbols/kernel_symbols.h"

namespace truestack {
namespace {

std::string name_at(const Symbols& symbols, uint64_t address) {
  const std::string* name = symbols.find(address);
  return name == nullptr ? "-" : *name;
}

std::string package_and_library(std::string_view file, FrameKind kind = FrameKind::Python) {
  Stacks stacks;
  const Origin origin = origin_of(stacks, {.kind = kind, .file = stacks.intern(file)});
  return origin.package + " " + origin.library;
}

TEST(Origin, IsToldByThePath) {
  EXPECT_EQ(package_and_library("/usr/lib/python3.13t/json/tool.py"), "json [standard library]");
  EXPECT_EQ(package_and_library("<frozen importlib._bootstrap>"), "importlib [standard library]");
  EXPECT_EQ(package_and_library(R"(C:\Python\Lib\re\_parser.py)"), "re [standard library]");
  EXPECT_EQ(package_and_library("threading.py"), "threading [standard library]");
  EXPECT_EQ(package_and_library("/usr/lib/python3/dist-packages/six.py"), "six six");
  EXPECT_EQ(package_and_library("/srv/lib/json/app.py"), "/srv/lib/json [your code]");
  EXPECT_EQ(package_and_library("/srv/Lib/app.py"), "/srv/Lib [your code]");
  EXPECT_EQ(package_and_library("/v/site-packages/numpy.libs/blas.so", FrameKind::Native),
            "numpy blas.so");
}

TEST(Pattern, OnlyTheStarIsSpecial) {
  EXPECT_TRUE(matches("a*b*b", "abb"));
  EXPECT_TRUE(matches("*", ""));
  EXPECT_TRUE(matches("[gc]", "[gc]"));
  EXPECT_FALSE(matches("ab*ba", "aba"));
  EXPECT_FALSE(matches("a.c", "abc"));
  EXPECT_FALSE(matches("run", "run_forever"));
}

TEST(Demangle, GivesTheQualifiedNameAlone) {
  EXPECT_EQ(demangle("_ZNK3Box4fillEl"), "Box::fill");
  EXPECT_EQ(demangle("_ZN3BoxclEPFviE"), "Box::operator()");
  EXPECT_EQ(demangle("_Z4nestIjET_S0_"), "nest<unsigned int>");
  EXPECT_EQ(demangle("_ZN12_GLOBAL__N_14spinEv.cold"), "(anonymous namespace)::spin");
  EXPECT_EQ(demangle("_Znwm@plt"), "operator new@plt");
  EXPECT_EQ(demangle("f"), "f");
  EXPECT_EQ(demangle("_Zx"), "_Zx");
}

TEST(PerfMap, SkipsWhatIsNotWholeAndLetsTheLastNameWin) {
  Symbols symbols;
  add_perf_map(
      "0x10 30  outer name\r\njunk\n\n20\t8\tinner\n50 0 empty\n"
      "FFFFFFFFFFFFFFF0 ff top\n60 8 half writ",
      symbols);
  EXPECT_EQ(name_at(symbols, 0x0F), "-");
  EXPECT_EQ(name_at(symbols, 0x1F), "outer name");
  EXPECT_EQ(name_at(symbols, 0x27), "inner");
  EXPECT_EQ(name_at(symbols, 0x28), "outer name");
  EXPECT_EQ(name_at(symbols, 0x40), "-");
  EXPECT_EQ(name_at(symbols, 0x50), "-");
  EXPECT_EQ(name_at(symbols, 0x60), "-");
  EXPECT_EQ(name_at(symbols, UINT64_MAX - 1), "top");
}

TEST(KernelSymbols, FollowTheKernelToAnotherBootButNotItsModules) {
  constexpr std::string_view kList =
      "1000 T _text\n1100 t work\n1200 D data\n9000 t probe\t[usb]\n9100 t last\t[usb]\n";
  const Symbols same_boot = kernel_symbols(kList, "_text", 0x1000);
  EXPECT_EQ(name_at(same_boot, 0x11FF), "work");
  EXPECT_EQ(name_at(same_boot, 0x1200), "-");
  EXPECT_EQ(name_at(same_boot, 0x9001), "probe");
  const Symbols other_boot = kernel_symbols(kList, "_text", 0x3000);
  EXPECT_EQ(name_at(other_boot, 0x3100), "work");
  EXPECT_EQ(name_at(other_boot, 0xB001), "-");
  EXPECT_EQ(kernel_symbols("0000 T _text\n0000 t work\n", "_text", 0x1000).size(), 0);
}

TEST(BinarySymbols, AreNeverTakenFromAnotherBuildOrADevice) {
  using Status = BinarySymbols::Status;
  EXPECT_EQ(BinarySymbols("/proc/self/exe", "", {}).status(), Status::Found);
  EXPECT_EQ(BinarySymbols("/proc/self/exe", "0123", {}).status(), Status::OtherBuild);
  EXPECT_EQ(BinarySymbols("/dev/zero", "", {}).status(), Status::Missing);
}

TEST(PerfEvents, LoseTheirModifiers) {
  EXPECT_EQ(perf::plain_event_name("cpu-clock:pppH"), "cpu-clock");
  EXPECT_EQ(perf::plain_event_name("cpu_atom/cycles:Pu/"), "cycles");
  EXPECT_EQ(perf::plain_event_name("cpu-clock/period=1000/u"), "cpu-clock");
  EXPECT_EQ(perf::plain_event_name("cpu/event=0x3c/u"), "cpu/event=0x3c/");
  EXPECT_EQ(perf::plain_event_name("sched:sched_switch"), "sched:sched_switch");
}

}  // namespace
}  // namespace truestack
