#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace truestack {

enum class Verdict : uint8_t { Same, Grew, Shrank, Noise, TooFew };

std::string_view name_of(Verdict verdict);

struct Change {
  double before = 0;
  double after = 0;
  Verdict verdict = Verdict::Same;
  std::optional<double> noise;  // about the smallest difference that would be believed

  double difference() const { return after - before; }

  // As a fraction of `before`; nothing where there was nothing to grow from.
  std::optional<double> growth() const {
    return before > 0 ? std::optional(difference() / before) : std::nullopt;
  }
};

// Where there is no sampling, every difference is a change.
Change exact_change(double before, double after);

// Tells change from sampling noise. Samples are taken as Poisson counts, which overstates the noise
// of a regular sampler. If nothing changed, each of the n samples of the two profiles fell into the
// second with a probability known from their rates; the test is on that binomial distribution.
class NoiseTest {
 public:
  // The chance of any false change among all the tests of one family is at most this.
  static constexpr double kRisk = 0.01;

  // The weight of one sample in each profile, and the size of the family.
  NoiseTest(double before_quantum, double after_quantum, size_t tests);

  Change judge(double before, double after) const;

  // Whether so many samples could show a change, however they were divided. A test that cannot
  // succeed cannot raise a false alarm, and need not count in its family.
  bool can_tell(double before, double after) const;

  double deviations() const { return deviations_; }

 private:
  bool is_too_many(double some, double all, double expected_share) const;

  double before_quantum_;
  double after_quantum_;
  double after_share_;
  double deviations_;  // how many standard deviations make a change
};

}  // namespace truestack
