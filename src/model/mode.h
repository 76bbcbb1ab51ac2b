#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/sample.h"
#include "model/time_range.h"

namespace truestack {

// What is weighed: the time of threads, in any state or in one; that of tasks; or memory.
enum class Mode : uint8_t {
  Wall,
  Cpu,
  Gil,
  GilWait,
  Exception,
  Tasks,
  Peak,
  Held,
  Allocated,
  Growth
};

// Those of time.
inline constexpr std::array kModes{Mode::Wall,    Mode::Cpu,       Mode::Gil,
                                   Mode::GilWait, Mode::Exception, Mode::Tasks};
inline constexpr std::array kMemoryModes{Mode::Peak, Mode::Held, Mode::Allocated, Mode::Growth};

constexpr bool is_of_memory(Mode mode) { return mode >= Mode::Peak; }

// Whether it weighs what was alive at one moment, and not what happened over time.
constexpr bool is_of_a_moment(Mode mode) { return mode == Mode::Peak || mode == Mode::Held; }

// What pprof and OTLP call a mode of memory. Empty for any other.
std::string_view heap_type_of(Mode mode);

std::string_view name_of(Mode mode);
std::optional<Mode> find_mode(std::string_view name);

// As find_mode, but throws Error.
Mode parse_mode(std::string_view name);

// The state that `mode` asks for, if any.
std::optional<StateBit> required_bit(Mode mode);

// Which of a profile's samples are wanted.
struct ModeChoice {
  std::string name;  // of a mode, or of another tool's column; empty for the profile's own
  // For sinks that keep measures apart: what comes beside the one that is shown.
  bool with_tasks = false;    // unless the name narrows the threads to one state
  bool with_columns = false;  // unless there is a name
  bool with_heap = false;     // the changes themselves, whatever is made of them
  TimeRange range;            // in which to look for the moment of `peak` or `held`

  static ModeChoice everything() {
    return {.with_tasks = true, .with_columns = true, .with_heap = true};
  }
  bool wants_columns() const { return with_columns && name.empty(); }
};

}  // namespace truestack
