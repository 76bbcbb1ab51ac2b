#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/profile.h"

namespace truestack {

// What a weight of 1 stands for.
struct Unit {
  std::string name;
  std::optional<double> nanoseconds;  // if it stands for a time
  bool is_task_time = false;

  bool is_percent() const { return name == "percent"; }
  bool is_bare_count() const { return name == "samples" && !nanoseconds; }
};

// For "seconds", "milliseconds", "microseconds" and "nanoseconds".
std::optional<double> nanoseconds_in(std::string_view unit);

// The time that a weight of 1 stands for, if it stands for a time.
std::optional<double> nanoseconds_per_weight(const Info& info);

Unit unit_of(const Info& info);

}  // namespace truestack
