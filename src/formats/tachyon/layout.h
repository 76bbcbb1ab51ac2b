#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "model/mode.h"
#include "model/sample.h"

// A file is: header, sample records, string table, frame table, statistics (optional), footer.
namespace truestack::tachyon {

constexpr uint32_t kMagic = 0x54414348;
constexpr uint32_t kVersion = 1;
constexpr uint64_t kHeaderBytes = 64;
constexpr uint64_t kFooterBytes = 32;
constexpr uint64_t kStatisticsBytes = 56;
constexpr std::string_view kStatisticsMagic = "TACHSTAT";
constexpr size_t kMaxDepth = 256;
constexpr int32_t kNoOpcode = 255;

enum Record : uint8_t { kRepeat, kFull, kSuffix, kPopPush };

enum Status : uint8_t {
  kHoldsGil = 1,
  kOnCpu = 2,
  kCpuUnknown = 4,
  kWaitsForGil = 8,
  kHasException = 16,
  kMainThread = 32,
};

// By the low three bits of the header's config word. 0 is "not recorded", and 4 is Tachyon's "all".
inline constexpr std::array kModes{Mode::Wall, Mode::Wall,      Mode::Cpu,  Mode::Gil,
                                   Mode::Wall, Mode::Exception, Mode::Wall, Mode::Wall};

constexpr ThreadState state_of(uint8_t status) {
  ThreadState state;
  state.set(StateBit::HoldsGil, (status & kHoldsGil) != 0);
  state.set(StateBit::WaitsForGil, (status & kWaitsForGil) != 0);
  state.set(StateBit::HandlesException, (status & kHasException) != 0);
  if ((status & kCpuUnknown) == 0) state.set(StateBit::OnCpu, (status & kOnCpu) != 0);
  return state;
}

constexpr uint8_t status_of(ThreadState state, bool is_main) {
  const auto bit = [](bool is_set, Status status) { return is_set ? unsigned{status} : 0U; };
  return static_cast<uint8_t>(
      bit(state.is(StateBit::HoldsGil), kHoldsGil) | bit(state.is(StateBit::OnCpu), kOnCpu) |
      bit(!state.knows(StateBit::OnCpu), kCpuUnknown) |
      bit(state.is(StateBit::WaitsForGil), kWaitsForGil) |
      bit(state.is(StateBit::HandlesException), kHasException) | bit(is_main, kMainThread));
}

}  // namespace truestack::tachyon
