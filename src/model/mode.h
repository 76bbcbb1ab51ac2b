#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/sample.h"

namespace truestack {

// A filter on the state stored with each sample.
enum class Mode : uint8_t { Wall, Cpu, Gil, GilWait, Exception, Tasks };

std::string_view name_of(Mode mode);
std::optional<Mode> find_mode(std::string_view name);

// As find_mode, but throws Error.
Mode parse_mode(std::string_view name);

// The bit that `mode` asks for; none for Wall.
std::optional<StateBit> required_bit(Mode mode);

// The samples of tasks are kept by Tasks alone: their time must not mix with the time of threads.
bool mode_keeps(Mode mode, ThreadState state);

}  // namespace truestack
