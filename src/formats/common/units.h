#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

#include "model/measure.h"
#include "model/profile.h"

namespace truestack {

// For formats that hold integers: a unit fine enough, and how many of it make one of `unit`.
std::pair<Unit, double> whole_unit(const Unit& unit);

// A column of pprof or OTLP: what it counts, and in which unit, which may be "count".
struct ValueType {
  std::string type;
  std::string unit;
};
ValueType value_type_of(const Measure& measure);
// How far apart its samples are, where that or its mode needs saying.
struct SamplingPeriod {
  ValueType type;
  int64_t size = 0;
};
std::optional<SamplingPeriod> period_of(const Measure& measure);
// The other way round, for a period that is above 0.
void set_period(Measure& measure, std::string_view unit, int64_t size);

// The type of the period gives the mode, unless the column's own does.
Measure measure_of(std::string_view type, std::string_view unit, std::string_view period_type = "");

// The nearest integer within ±2^62, so that two of them can be added; 0 for NaN.
int64_t nearest_integer(double value);

// `time + span`, which stops at the ends of the range: a file may hold any number.
inline int64_t later(int64_t time, int64_t span) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(time, span, &sum)) return sum;
  return span < 0 ? INT64_MIN : INT64_MAX;
}

// A total from a format that keeps no separate samples, by default of the measure that is shown.
// A number of samples is also their count.
Sample sample_of_total(const Info& info, StackId stack, double weight,
                       std::optional<MeasureId> measure = {});

// Rounds a series of amounts so that their sum stays right.
class RunningRounder {
 public:
  int64_t round(double amount) {
    const int64_t whole = nearest_integer(amount + owed_);
    owed_ = std::clamp(amount + owed_ - static_cast<double>(whole), -0.5, 0.5);
    if (whole >= 0 || amount < 0) return whole;
    owed_ = -0.5;  // a tie must not give a negative result
    return 0;
  }

 private:
  double owed_ = 0;
};

}  // namespace truestack
