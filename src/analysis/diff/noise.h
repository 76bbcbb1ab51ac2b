#pragma once

#include <array>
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
  double unseen = 0;            // so much of the difference may be only what one side missed

  double difference() const { return after - before; }

  // As a fraction of `before`; nothing where there was nothing to grow from.
  std::optional<double> growth() const {
    return before > 0 ? std::optional(difference() / before) : std::nullopt;
  }
};

// Where there is no sampling, every difference is a change.
Change exact_change(double before, double after);

// Some samples of the two profiles.
struct Observed {
  std::array<double, 2> weights{};
  std::array<double, 2> squares{};  // of the weights of their observations, summed
};

// How the two profiles were sampled, in the unit of the weights.
struct Sampling {
  std::array<double, 2> quanta{};        // no observation is taken to weigh less
  std::array<double, 2> usual_quanta{};  // taken for code of which a side has no samples
  std::array<double, 2> unseen{};        // what a side lost beyond what the other did
  bool has_exact_weights = false;        // those without squares are, as large blocks of memory
};

// Tells change from sampling noise. Samples are taken as Poisson counts, which overstates the noise
// of a regular sampler. If nothing changed, each of the n samples of the two profiles fell into the
// second with a probability known from their rates; the test is on that binomial distribution.
// Heavier observations count as so many fewer of equal weight, which have the same variance.
class NoiseTest {
 public:
  // The chance of any false change among all the tests of one family is at most this.
  static constexpr double kRisk = 0.01;

  // `tests` is the size of the family.
  NoiseTest(const Sampling& sampling, size_t tests);

  Change judge(const Observed& observed) const;

  // Whether so many samples could show a change, however they were divided. A test that cannot
  // succeed cannot raise a false alarm, and need not count in its family.
  bool can_tell(const Observed& observed) const;

  double deviations() const { return deviations_; }

 private:
  std::array<double, 2> quanta_of(const Observed& observed) const;
  bool is_too_many(double some, double all, double expected_share) const;

  Sampling sampling_;
  double after_share_;
  double deviations_;  // how many standard deviations make a change
};

}  // namespace truestack
