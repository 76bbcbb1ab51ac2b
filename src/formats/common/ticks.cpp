#include "formats/common/ticks.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.h"
#include "formats/io/limits.h"

namespace truestack {
namespace {

constexpr std::string_view kSubject = "the output";

// A power of ten that gives at least 10,000 samples, where a microsecond is fine enough for that.
int64_t choose_period_us(double total_us) {
  int64_t period = 1;
  while (period < 1'000'000'000 && total_us / static_cast<double>(period) >= 100'000) period *= 10;
  return period;
}

}  // namespace

Ticks::Ticks(const Info& info, double total, std::string_view format) : format_(format) {
  if (info.period_ns() > 0) {
    period_us_ =
        std::max<int64_t>(1, nearest_integer(static_cast<double>(*info.period_ns()) / 1e3));
  }
  if (const auto nanoseconds = info.unit().nanoseconds()) {
    if (period_us_ == 0) period_us_ = choose_period_us(total * *nanoseconds / 1e3);
    per_weight_ = *nanoseconds / 1e3 / static_cast<double>(period_us_);
  } else if (!info.unit().is_samples()) {
    period_us_ = 0;
    if (info.unit().is_percent()) per_weight_ = 100;
    for (int step = 0; step < 300 && total * per_weight_ > 1e7; ++step) per_weight_ /= 10;
  }
  kSampleLimit.check(static_cast<uint64_t>(nearest_integer(std::max(0.0, total * per_weight_))),
                     kSubject);
}

uint64_t Ticks::count(const Sample& sample) {
  const double exact = sample.weight * per_weight_;
  const int64_t whole = rounder_.round(std::max(0.0, exact));
  was_rounded_ = was_rounded_ || static_cast<double>(whole) != exact;
  written_ += static_cast<uint64_t>(whole);
  kSampleLimit.check(written_, kSubject);
  return static_cast<uint64_t>(whole);
}

void Ticks::warn(Profile& profile) const {
  const Info& info = profile.info;
  if (!info.unit().is_samples()) {
    profile.warnings.emplace_back(
        fmt::format("{} holds only whole samples: each one written stands for {} {}.", format_,
                    1 / per_weight_, info.unit().name()));
    return;
  }
  if (was_rounded_) {
    profile.warnings.emplace_back(
        fmt::format("{} holds only whole samples: fractions were rounded.", format_));
  }
  if (info.period_ns() > 0 && *info.period_ns() % kMicrosecond != 0) {
    profile.warnings.emplace_back(fmt::format(
        "{} holds the period in whole microseconds: it was rounded to {}.", format_, period_us_));
  }
}

int64_t time_in_run(const Moments& moments, uint64_t index, uint64_t count) {
  return Moments{moments.first_ns, moments.duration_ns, count}.time_of(index);
}

}  // namespace truestack
