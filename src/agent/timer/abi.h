#pragma once

// What the timer in a target shares with the recorder.
//
// Each process makes a sealed memory file, maps it, and sends it to a socket in the launcher's
// folder. The kernel vouches for the sender, no disk can fill up, and the recorder's mapping
// outlives the process. Neither side trusts a size or a position that the other can write.

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpython/walk/types.h"

namespace truestack::timer {

constexpr const char* kSocketName = "socket";
constexpr const char* kSettingsName = "settings";  // without this file, the folder is a count's

struct Settings {
  int64_t period_ns;
  uint64_t sandbox;  // as `sandbox_in` gives it: the one in which the timer's calls were tried
  uint64_t is_native;
};

// What a host, which loads the agent itself, calls. The first says whether the timer runs.
constexpr const char* kStartName = "truestack_agent_start";
constexpr const char* kStopName = "truestack_agent_stop";
using Start = bool(void* own_handle, const char* folder);
using Stop = void();

// Ticks come on all CPUs at once, so each handler takes a lane of its own. A lane is a ring of
// records, each after a word with its size and padded to a word, and stands for itself: it
// describes every code object before its first sample of it.
constexpr uint32_t kMostLanes = 128;

constexpr size_t ring_bytes(bool is_native) { return (is_native ? 2048 : 512) * size_t{1024}; }
constexpr uint64_t room_for_record(uint64_t size) { return sizeof(uint64_t) + (size + 7) / 8 * 8; }

struct LaneCursors {
  uint64_t written;
  uint64_t read;
};

// The rings follow it.
struct alignas(4096) Header {
  int32_t pid;  // as the process sees it
  int32_t parent_pid;
  uint32_t version;
  uint32_t is_free_threaded;
  uint64_t runtime;
  uint64_t identity_at;
  std::array<char, 16> identity;
  std::array<int64_t, 256> published;  // the first words of _PyRuntime

  uint32_t has_retired;  // the timer has stopped, and the process goes on
  uint32_t is_over;      // set by the recorder, like the next
  uint64_t code_epoch;   // a new one has every code object described again
  uint64_t dropped;      // samples that found no room
  std::array<LaneCursors, kMostLanes> lanes;

  uint32_t command_size;
  std::array<char, 16 * 1024> command;  // as /proc has it
};

// NOLINTBEGIN(modernize-avoid-c-arrays): the walker fills these
struct Event {
  uint32_t kind;
  int32_t tid;
  uint64_t time_ns;
  uint32_t ticks;  // periods of CPU time that it stands for
  uint32_t state_count;
  std::array<char, 16> name;
  ts_state states[TS_MAX_STATES];
  ts_frame frames[TS_MAX_FRAMES];  // only the used ones are sent
};
// NOLINTEND(modernize-avoid-c-arrays)

}  // namespace truestack::timer
