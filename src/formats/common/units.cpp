#include "formats/common/units.h"

#include <cmath>

#include "base/text.h"

namespace truestack {

std::pair<Unit, double> whole_unit(const Unit& unit) {
  if (unit.nanoseconds() > 1e3) return {Unit("nanoseconds"), *unit.nanoseconds()};
  if (unit.is_percent()) return {Unit("ppm"), 1e4};
  return {unit, 1};
}

ValueType value_type_of(const Measure& measure) {
  const Unit unit = whole_unit(measure.unit).first;
  if (!measure.column_name().empty() && !unit.is_samples())
    return {std::string(measure.column_name()), unit.name()};
  if (unit.nanoseconds()) return {std::string(name_of(measure.mode)), unit.name()};
  return {unit.name(), unit.is_bytes() ? unit.name() : "count"};
}

std::optional<SamplingPeriod> period_of(const Measure& measure) {
  // As in Go's heap profiles. Pyroscope ignores the type of a period of 0.
  if (measure.is_memory() || measure.gap_bytes > 0)
    return SamplingPeriod{{"space", "bytes"},
                          std::max<int64_t>(static_cast<int64_t>(measure.gap_bytes), 1)};
  if (measure.period_ns <= 0 && measure.mode == Mode::Wall) return std::nullopt;
  return SamplingPeriod{{std::string(name_of(measure.mode)), "nanoseconds"},
                        measure.period_ns.value_or(0)};
}

void set_period(Measure& measure, std::string_view unit, int64_t size) {
  const Unit known = measure_of("", unit).unit;
  if (const auto scale = known.nanoseconds())
    measure.period_ns = nearest_integer(*scale * static_cast<double>(size));
  if (known.is_bytes() && measure.unit.is_bytes()) measure.gap_bytes = static_cast<uint64_t>(size);
}

Measure measure_of(std::string_view type, std::string_view unit, std::string_view period_type) {
  Mode mode = find_mode(type).value_or(find_mode(period_type).value_or(Mode::Wall));
  if (is_of_memory(mode)) mode = Mode::Wall;  // another tool's column may have any name
  if (unit == "count" || unit.empty())
    return {.unit = Unit(type.empty() || type == "sample" ? "samples" : type), .mode = mode};
  if (unit == "ns" || unit == "nanosecond") unit = "nanoseconds";
  if (unit == "us" || unit == "μs" || unit == "µs" || unit == "microsecond") unit = "microseconds";
  if (unit == "ms" || unit == "millisecond") unit = "milliseconds";
  if (unit == "s" || unit == "second") unit = "seconds";
  const bool says_more = type != unit && !(find_mode(type) && Unit(unit).nanoseconds());
  return {.unit = Unit(unit), .mode = mode, .name = says_more ? valid_utf8(type) : ""};
}

int64_t nearest_integer(double value) {
  constexpr double kMost = 4.6e18;
  return std::isnan(value) ? 0 : std::llround(std::clamp(value, -kMost, kMost));
}

Sample sample_of_total(const Info& info, StackId stack, double weight,
                       std::optional<MeasureId> measure) {
  Sample total{.weight = weight, .stack = stack, .measure = measure.value_or(info.shown)};
  if (info[total.measure].unit.is_samples())
    total.count = static_cast<uint64_t>(std::max<int64_t>(nearest_integer(weight), 1));
  return total;
}

}  // namespace truestack
