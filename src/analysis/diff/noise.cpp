#include "analysis/diff/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace truestack {
namespace {

// The z for which a normal variable lies outside ±z with this probability.
double deviations_for(double probability) {
  double low = 0;
  double high = 40;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (std::erfc(middle / std::numbers::sqrt2) > probability ? low : high) = middle;
  }
  return high;
}

Verdict direction(double before, double after) {
  // Sums of fractions differ in their last bits with the order of adding.
  if (std::abs(after - before) <= 1e-13 * std::abs(before)) return Verdict::Same;
  return after > before ? Verdict::Grew : Verdict::Shrank;
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames{"same", "grew", "shrank", "noise", "too-few"};
  return kNames.at(static_cast<size_t>(verdict));
}

Change exact_change(double before, double after) {
  return {before, after, direction(before, after)};
}

NoiseTest::NoiseTest(const Sampling& sampling, size_t tests)
    : sampling_(sampling),
      after_share_(sampling.quanta[0] / (sampling.quanta[0] + sampling.quanta[1])),
      deviations_(deviations_for(kRisk / static_cast<double>(std::max<size_t>(tests, 1)))) {}

// The signed root of the likelihood ratio, taken one sample short, bounds the binomial tail from
// above (Zubkov and Serov's inequality). So this holds for few samples and very unequal rates,
// where the normal approximation raises false alarms.
bool NoiseTest::is_too_many(double some, double all, double expected_share) const {
  const double seen = some - 1;
  const double expected = all * expected_share;
  if (seen <= expected) return false;
  const double deviance = 2 * (seen * std::log(seen / expected) +
                               (all - seen) * std::log((all - seen) / (all - expected)));
  return deviance > deviations_ * deviations_;
}

// The heavier side's holds for both: the other may just not have drawn a heavy observation.
std::array<double, 2> NoiseTest::quanta_of(const Observed& observed) const {
  double heaviness = 1;
  for (size_t side = 0; side < 2; ++side) {
    const double weight = observed.weights.at(side);
    const double quantum =
        weight > 0 ? observed.squares.at(side) / weight : sampling_.usual_quanta.at(side);
    heaviness = std::max(heaviness, quantum / sampling_.quanta.at(side));
  }
  return {heaviness * sampling_.quanta[0], heaviness * sampling_.quanta[1]};
}

bool NoiseTest::can_tell(const Observed& observed) const {
  const auto [before_quantum, after_quantum] = quanta_of(observed);
  const double all = observed.weights[0] / before_quantum + observed.weights[1] / after_quantum;
  return is_too_many(all, all, std::min(after_share_, 1 - after_share_));
}

Change NoiseTest::judge(const Observed& observed) const {
  const auto [before, after] = observed.weights;
  if (sampling_.has_exact_weights && before > 0 && after > 0 &&
      observed.squares == std::array{0.0, 0.0})
    return {before, after, direction(before, after), 0.0};
  const auto [before_quantum, after_quantum] = quanta_of(observed);
  // All that the smaller side lost may have been of this code.
  const bool is_more = after > before;
  const double unseen = sampling_.unseen.at(is_more ? 0 : 1);
  const double before_samples = (before + (is_more ? unseen : 0)) / before_quantum;
  const double after_samples = (after + (is_more ? 0 : unseen)) / after_quantum;
  const double all = before_samples + after_samples;
  const double common = all / (1 / before_quantum + 1 / after_quantum);
  const double noise = deviations_ * std::sqrt(common * (before_quantum + after_quantum)) + unseen;

  Verdict verdict = noise * 3 < common ? Verdict::Noise : Verdict::TooFew;
  if (is_more && is_too_many(after_samples, all, after_share_)) verdict = Verdict::Grew;
  if (!is_more && is_too_many(before_samples, all, 1 - after_share_)) verdict = Verdict::Shrank;
  return {before, after, verdict, noise, unseen};
}

}  // namespace truestack
