#include "model/mode.h"

#include <fmt/core.h>

#include "base/error.h"

namespace truestack {
namespace {

struct ModeRow {
  std::string_view name;
  std::optional<StateBit> bit;
  std::string_view heap_type;
};

constexpr std::array<ModeRow, 10> kModeRows{{
    {"wall", std::nullopt},
    {"cpu", StateBit::OnCpu},
    {"gil", StateBit::HoldsGil},
    {"gil-wait", StateBit::WaitsForGil},
    {"exception", StateBit::HandlesException},
    {"tasks", std::nullopt},
    {"peak", std::nullopt, "peak_space"},
    {"held", std::nullopt, "inuse_space"},
    {"allocated", std::nullopt, "alloc_space"},
    {"growth", std::nullopt, "growth_space"},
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
  throw Error(
      fmt::format("'{}' is not a mode. Choose wall, cpu, gil, gil-wait, exception or tasks; or for "
                  "memory peak, held, allocated or growth.",
                  name));
}

std::string_view heap_type_of(Mode mode) {
  return kModeRows.at(static_cast<size_t>(mode)).heap_type;
}

std::optional<StateBit> required_bit(Mode mode) {
  return kModeRows.at(static_cast<size_t>(mode)).bit;
}

}  // namespace truestack
