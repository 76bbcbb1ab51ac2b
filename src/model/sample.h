#pragma once

#include <cstdint>
#include <string_view>

#include "model/stacks.h"

namespace truestack {

enum class ProcessId : uint32_t { None };
enum class ThreadId : uint32_t { None };
enum class TaskId : uint32_t { None };

// Bit numbers. Saved files hold them: only ever append.
enum class StateBit : uint8_t {
  OnCpu,
  HoldsGil,
  WaitsForGil,
  InGc,
  HandlesException,
  TaskTime  // the sample is of an asyncio task, not of its thread
};

// What a thread was doing. Each bit is true, false or not known.
struct ThreadState {
  uint32_t bits = 0;
  uint32_t known = 0;

  static constexpr uint32_t mask(StateBit bit) { return 1U << static_cast<unsigned>(bit); }
  constexpr bool is(StateBit bit) const { return (bits & mask(bit)) != 0; }
  constexpr bool knows(StateBit bit) const { return (known & mask(bit)) != 0; }
  constexpr void set(StateBit bit, bool value) {
    known |= mask(bit);
    bits = value ? bits | mask(bit) : bits & ~mask(bit);
  }
  bool operator==(const ThreadState&) const = default;
};

// Why a thread was off the CPU. A suspended task waits for its turn (Cpu), for tasks under it
// (Child) or for anything else (Other). Saved files hold these numbers: only ever append.
enum class WaitReason : uint8_t {
  None,
  Other,
  Cpu,
  Gil,
  Lock,
  Sleep,
  Poll,
  Io,
  Disk,
  Child,
  Stopped
};

std::string_view name_of(WaitReason reason);

// One observation of a thread, or a run of `count` equal ones spread evenly over `duration_ns`.
// Samples are in order per thread only.
struct Sample {
  int64_t time_ns = 0;      // of the first observation, from the start of the profile
  int64_t duration_ns = 0;  // from the first observation to the last
  uint64_t count = 1;
  double weight = 1;  // of the whole run, in the profile's unit
  ThreadId thread{};
  uint32_t interpreter = 0;
  StackId stack{};
  ThreadState state{};
  WaitReason wait{};
  TaskId task{};
  TaskId parent_task{};
  // Not 0 while an event loop runs a callback. Neighbouring samples of one callback share it.
  uint32_t callback = 0;

  bool operator==(const Sample&) const = default;
};

struct MemoryReading {
  int64_t time_ns = 0;
  ProcessId process{};
  uint64_t resident_bytes = 0;

  bool operator==(const MemoryReading&) const = default;
};

// Observations that were due and not made.
struct Loss {
  int64_t time_ns = 0;
  ThreadId thread{};
  uint64_t count = 0;

  bool operator==(const Loss&) const = default;
};

}  // namespace truestack
