#include "model/mode.h"

#include <fmt/core.h>

#include "base/error.h"

namespace truestack {
namespace {

struct ModeRow {
  std::string_view name;
  std::optional<StateBit> bit;
};

constexpr std::array<ModeRow, 6> kModeRows{{
    {"wall", std::nullopt},
    {"cpu", StateBit::OnCpu},
    {"gil", StateBit::HoldsGil},
    {"gil-wait", StateBit::WaitsForGil},
    {"exception", StateBit::HandlesException},
    {"tasks", std::nullopt},
}};

}  // namespace

std::string_view name_of(Mode mode) { return kModeRows.at(static_cast<size_t>(mode)).name; }

std::optional<Mode> find_mode(std::string_view name) {
  for (size_t i = 0; i < kModeRows.size(); ++i) {
    if (kModeRows.at(i).name == name) return static_cast<Mode>(i);
  }
  return std::nullopt;
}

Mode parse_mode(std::string_view name) {
  if (const auto mode = find_mode(name)) return *mode;
  throw Error(fmt::format(
      "'{}' is not a mode. Choose wall, cpu, gil, gil-wait, exception or tasks.", name));
}

std::optional<StateBit> required_bit(Mode mode) {
  return kModeRows.at(static_cast<size_t>(mode)).bit;
}

}  // namespace truestack
