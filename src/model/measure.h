#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/mode.h"
#include "model/unit.h"

namespace truestack {

// A file's further columns are not read.
constexpr size_t kMostMeasures = 64;

// What the weights of some samples stand for. Those of two measures never add up.
struct Measure {
  Unit unit;
  std::optional<int64_t> period_ns;  // between two samples
  Mode mode = Mode::Wall;            // the samples of other states were discarded
  std::string name;                  // of another tool's column, where it says more than the unit
  bool is_left_out = false;          // its samples were not passed on
  uint64_t gap_bytes = 0;            // the mean, between two samples of memory
  std::optional<int64_t> moment_ns;  // at which the bytes of `peak` or `held` were alive

  // The time that a weight of 1 stands for, if it stands for a time.
  std::optional<double> nanoseconds() const {
    if (!unit.is_samples()) return unit.nanoseconds();
    return period_ns > 0 ? std::optional(static_cast<double>(*period_ns)) : std::nullopt;
  }
  bool is_task_time() const { return mode == Mode::Tasks; }
  // A sample of such a measure counts the blocks whose bytes are an estimate, so it may count 0.
  bool is_memory() const { return is_of_memory(mode); }
  bool is_bare_count() const { return unit.is_samples() && !nanoseconds(); }

  // What a user calls it.
  std::string_view mode_name() const {
    if (!name.empty()) return name;
    const bool is_mode = is_task_time() || is_memory() || unit.is_samples() || unit.nanoseconds();
    return is_mode ? name_of(mode) : std::string_view(unit.name());
  }

  // What other tools call it, where that says more than the unit.
  std::string_view column_name() const {
    return name.empty() ? heap_type_of(mode) : std::string_view(name);
  }

  // Whether both are columns of one unit that count different things, as live and allocated bytes.
  bool is_rival_of(const Measure& other) const {
    return unit == other.unit && !nanoseconds() && !column_name().empty() &&
           !other.column_name().empty() && column_name() != other.column_name();
  }

  bool operator==(const Measure&) const = default;
};

}  // namespace truestack
