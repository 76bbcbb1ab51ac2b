#pragma once

// What the agent in a target shares with the recorder: a channel for the timer, and one for the
// heap.
//
// For each, a process makes a sealed memory file, maps it, and sends it to a socket in the
// launcher's folder. The kernel vouches for the sender, no disk can fill up, and the recorder's
// mapping outlives the process. Neither side trusts a size or a position that the other can write.

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpython/walk/types.h"

namespace truestack::timer {

constexpr const char* kSettingsName = "settings";  // without this file, the folder is a count's

struct Settings {
  int64_t period_ns;  // 0 without the timer
  uint64_t sandbox;   // as `sandbox_in` gives it: the one in which the timer's calls were tried
  uint64_t is_native;
  uint64_t gap_bytes;  // between sampled blocks; 0 if no allocator is to be touched
  int64_t recorder_pid;
};

// What a host, which loads the agent itself, calls. The first says whether all that the settings
// ask for runs.
constexpr const char* kStartName = "truestack_agent_start";
constexpr const char* kStopName = "truestack_agent_stop";
using Start = bool(void* own_handle, const char* folder);
using Stop = void();

// What a process calls that was asked from outside. It leaves another recording's agent alone.
constexpr const char* kEnterName = "truestack_agent_enter";
using Enter = int(const char* folder);

// Ticks come on all CPUs at once, so each handler takes a lane of its own. A lane is a ring of
// records, each after a word with its size and padded to a word, and stands for itself: it
// describes every code object before its first sample of it.
constexpr uint32_t kMostLanes = 128;

// The heap's channel also has a table, with the address of each sampled block that is alive. Each
// level of it is four times as large as the last, and is used only where that is full.
constexpr size_t slots_in_levels(uint32_t levels) { return 8192 * ((size_t{1} << 2 * levels) / 3); }
constexpr uint64_t kBeingFreed = 1;  // added to the address

// The memory file has a Header, the table and the rings.
struct Shape {
  const char* socket_name = nullptr;
  size_t ring_bytes = 0;
  uint32_t table_levels = 0;

  constexpr size_t table_bytes() const { return slots_in_levels(table_levels) * sizeof(uint64_t); }
};

constexpr Shape timer_shape(bool is_native) {
  return {"timer", (is_native ? 2048 : 512) * size_t{1024}};
}

constexpr Shape heap_shape(uint64_t gap_bytes) {
  return {"heap", 2048 * size_t{1024}, gap_bytes < 16 * 1024 ? 7U : 5U};
}

constexpr uint64_t room_for_record(uint64_t size) { return sizeof(uint64_t) + (size + 7) / 8 * 8; }

struct LaneCursors {
  uint64_t written;
  uint64_t read;
};

// Why an agent has stopped, in a process that may go on.
enum class Retirement : uint32_t {
  None,
  Stopped,  // as it was asked to
  CleansUp,
  Hindered,
  LostHooks,  // the program has taken them out, so it is not known which blocks are alive
};

struct alignas(4096) Header {
  int32_t pid;  // as the process sees it
  int32_t parent_pid;
  uint32_t version;
  uint32_t is_free_threaded;
  uint64_t runtime;
  uint64_t identity_at;
  std::array<char, 16> identity;
  std::array<int64_t, 256> published;  // the first words of _PyRuntime

  uint64_t signal_bit;  // of the timers, as in a signal mask
  Retirement retirement;
  uint32_t is_over;     // set by the recorder, like the next
  uint64_t code_epoch;  // a new one has every code object described again
  uint64_t dropped;     // samples that found no room
  std::array<LaneCursors, kMostLanes> lanes;

  // These are for the heap.
  uint64_t sequence;      // of the next Change
  uint64_t lost_bytes;    // of blocks that found no room
  uint64_t untold_frees;  // that found none. The table shows which they were
  uint64_t retired_at_ns;
  uint64_t earlier_bytes;  // anonymous and resident, when the channel was opened
  uint32_t is_fork;
  uint32_t lacks_malloc;  // only Python's allocators are seen

  uint32_t command_size;
  std::array<char, 16 * 1024> command;  // as /proc has it
};

// NOLINTBEGIN(modernize-avoid-c-arrays): the walker fills these
struct Event {
  uint32_t kind;
  int32_t tid;
  uint64_t time_ns;
  uint32_t ticks;  // periods of CPU time that it stands for; none for a block
  uint32_t state_count;
  std::array<char, 16> name;
  ts_state states[TS_MAX_STATES];
  ts_frame frames[TS_MAX_FRAMES];  // only the used ones are sent
};
// NOLINTEND(modernize-avoid-c-arrays)

constexpr uint32_t kChangeKind = TS_CAPTURE + 1;
constexpr uint64_t kExactBytes = 4'000'000;  // a block this large is always sampled

enum class Happening : uint32_t { Allocated, Freed, Mapped, MappedShared, Unmapped, Moved, Count };

// Of the heap. An allocation comes just after the Event with its stack, if it has one.
struct Change {
  uint32_t kind = kChangeKind;
  Happening what{};
  int32_t tid = 0;
  uint32_t slot = 0;  // of a block, in the table
  uint64_t sequence = 0;
  uint64_t time_ns = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t old_address = 0;  // of a mapping that has moved, like the next
  uint64_t old_size = 0;
};

}  // namespace truestack::timer
