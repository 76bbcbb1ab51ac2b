#include "formats/common/units.h"

#include <algorithm>
#include <cmath>

namespace truestack {

std::pair<std::string_view, double> whole_unit(std::string_view unit) {
  if (nanoseconds_in(unit) > 1e3) return {"nanoseconds", *nanoseconds_in(unit)};
  if (unit == "percent") return {"ppm", 1e4};
  return {unit, 1};
}

int64_t nearest_integer(double value) {
  constexpr double kMost = 4.6e18;
  return std::isnan(value) ? 0 : std::llround(std::clamp(value, -kMost, kMost));
}

Sample sample_of_total(const Info& info, StackId stack, double weight) {
  const int64_t count = info.unit == "samples" ? std::max<int64_t>(nearest_integer(weight), 1) : 1;
  return {.count = static_cast<uint64_t>(count), .weight = weight, .stack = stack};
}

}  // namespace truestack
