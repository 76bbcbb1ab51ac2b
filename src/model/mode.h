#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/sample.h"

namespace truestack {

// Which time is weighed: that of threads, in any state or in one, or that of tasks.
enum class Mode : uint8_t { Wall, Cpu, Gil, GilWait, Exception, Tasks };

inline constexpr std::array kModes{Mode::Wall,    Mode::Cpu,       Mode::Gil,
                                   Mode::GilWait, Mode::Exception, Mode::Tasks};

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

  static ModeChoice everything() { return {.with_tasks = true, .with_columns = true}; }
  bool wants_columns() const { return with_columns && name.empty(); }
};

}  // namespace truestack
