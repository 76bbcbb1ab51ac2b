#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "profile/profile.h"
#include "profile/sink.h"

namespace truestack {

// A bound on what a file may ask of us. docs/formats.md states each one.
struct Limit {
  uint64_t most;
  std::string_view what;

  // Throws Error if `count` is beyond the limit. `subject` names the file.
  void check(uint64_t count, std::string_view subject) const {
    if (count > most) refuse(subject);
  }
  [[noreturn]] void refuse(std::string_view subject) const;
};

constexpr Limit kDepthLimit{100'000, "frames in one stack"};
constexpr Limit kLineLimit{16U << 20U, "bytes in one line or name"};
constexpr Limit kTableLimit{5'000'000, "distinct names, frames or calls"};
constexpr Limit kStackLimit{30'000'000, "distinct stacks"};
constexpr Limit kThreadLimit{1'000'000, "threads"};
constexpr Limit kSampleLimit{1'000'000'000, "separate samples"};
constexpr Limit kWholeFileLimit{256U << 20U, "bytes that must be held in memory"};
constexpr Limit kNestingLimit{64, "levels of nesting"};
constexpr Limit kHeldSampleLimit{100'000'000, "samples that must be held in memory"};
constexpr Limit kTimelineLimit{100'000, "profiles in one file"};

// Compressed data may grow to this size, and beyond it to this multiple of its own.
constexpr uint64_t kFreeDecompressedBytes = 1U << 30U;
constexpr uint64_t kMaxCompressionRatio = 200;

// Throws Error if the profile has grown beyond the limits on names, frames, stacks or threads.
void check_table_limits(const Profile& profile, std::string_view subject);

// Checks that every so many samples.
class TableLimits final : public ForwardingSink {
 public:
  TableLimits(const Profile& profile, std::string subject, Sink& next)
      : ForwardingSink({&next}), profile_(profile), subject_(std::move(subject)) {}

  void add_sample(const Sample& sample) override {
    if (++samples_ % 16 == 0) check_table_limits(profile_, subject_);
    ForwardingSink::add_sample(sample);
  }

 private:
  const Profile& profile_;
  std::string subject_;
  unsigned samples_ = 0;
};

}  // namespace truestack
