#include "model/unit.h"

namespace truestack {

std::optional<double> nanoseconds_in(std::string_view unit) {
  if (unit == "seconds") return 1e9;
  if (unit == "milliseconds") return 1e6;
  if (unit == "microseconds") return 1e3;
  if (unit == "nanoseconds") return 1;
  return std::nullopt;
}

std::optional<double> nanoseconds_per_weight(const Info& info) {
  if (info.unit != "samples") return nanoseconds_in(info.unit);
  if (info.period_ns.value_or(0) <= 0) return std::nullopt;
  return static_cast<double>(*info.period_ns);
}

Unit unit_of(const Info& info) { return {info.unit, nanoseconds_per_weight(info)}; }

}  // namespace truestack
