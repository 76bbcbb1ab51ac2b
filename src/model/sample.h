#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "model/stacks.h"

namespace truestack {

enum class ProcessId : uint32_t { None };
enum class ThreadId : uint32_t { None };
enum class TaskId : uint32_t { None };
enum class MeasureId : uint8_t { First };

// Bit numbers. Saved files hold them, and use bit 5 themselves: only ever append, from 6.
enum class StateBit : uint8_t { OnCpu, HoldsGil, WaitsForGil, InGc, HandlesException };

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
  double weight = 1;  // of the whole run, in the unit of its measure
  ThreadId thread{};
  uint32_t interpreter = 0;
  StackId stack{};
  ThreadState state{};
  WaitReason wait{};
  MeasureId measure{};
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

// Saved files hold these numbers: only ever append.
enum class HeapEvent : uint8_t {
  Allocated,
  Freed,
  Passing,  // allocated and freed again so soon that no moment of the profile shows it
  Left,     // still alive when its program began to clean up, or was gone
  Touched,  // pages that were used for the first time
  Found,    // alive from now on, without having been allocated now: a marker's, or inherited
};

// What happened to the memory that one stack had asked for. Changes are in order of time, over all
// processes. Each `Freed` and `Left` takes back bytes that came with the same thread, stack and
// birth.
struct HeapChange {
  int64_t time_ns = 0;
  int64_t born_ns = 0;  // the time of the change that these bytes came with
  uint64_t bytes = 0;
  uint64_t count = 0;  // sampled blocks whose bytes are an estimate; 0 if they are all exact
  ThreadId thread{};
  StackId stack{};
  HeapEvent event{};

  bool adds_alive() const { return event == HeapEvent::Allocated || event == HeapEvent::Found; }
  bool takes_back() const { return event == HeapEvent::Freed || event == HeapEvent::Left; }

  bool operator==(const HeapChange&) const = default;
};

// Observations that were due and not made.
struct Loss {
  int64_t time_ns = 0;
  ThreadId thread{};
  uint64_t count = 0;

  bool operator==(const Loss&) const = default;
};

// The fields that say what an event is of. All that sums, renumbers or holds events goes by these.
// Those that change most often come first.
template <typename Event>
auto labels_of(Event& event) {
  using Plain = std::remove_const_t<Event>;
  if constexpr (std::is_base_of_v<Sample, Plain>) {
    return std::tie(event.stack, event.thread, event.state.bits, event.wait, event.state.known,
                    event.measure, event.interpreter, event.task, event.parent_task,
                    event.callback);
  } else if constexpr (std::is_same_v<Plain, HeapChange>) {
    return std::tie(event.stack, event.thread, event.event);
  } else if constexpr (std::is_same_v<Plain, Loss>) {
    return std::tie(event.thread);
  } else {
    return std::tie(event.process);
  }
}

// The event with `map(id)` in place of each id that `map` takes.
template <typename Event, typename Map>
Event renumbered(Event event, Map& map) {
  const auto renumber = [&]<typename Label>(Label& label) {
    if constexpr (std::is_invocable_r_v<Label, Map&, Label>) label = map(label);
  };
  std::apply([&](auto&... labels) { (renumber(labels), ...); }, labels_of(event));
  return event;
}

}  // namespace truestack
