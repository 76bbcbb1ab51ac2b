#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "formats/io/bytes.h"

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
constexpr Limit kProcessLimit{1'000'000, "processes"};
constexpr Limit kCountLimit{INT64_MAX, "samples in all"};
constexpr Limit kRepeatLimit{1U << 30U, "bytes in repeated uses of long names and records"};
constexpr Limit kSampleLimit{1'000'000'000, "separate samples"};
constexpr Limit kWholeFileLimit{256U << 20U, "bytes that must be held in memory"};
constexpr Limit kNestingLimit{64, "levels of nesting"};
constexpr Limit kHeldSampleLimit{100'000'000, "samples that must be held in memory"};
constexpr Limit kTimelineLimit{100'000, "profiles in one file"};

// Compressed data may grow to this size, and beyond it to this multiple of its own.
constexpr uint64_t kFreeDecompressedBytes = 1U << 30U;
constexpr uint64_t kMaxCompressionRatio = 200;

// Throws Error if `made` is too much for compressed data. `stored` is Input::stored_bytes(), so
// that one layer of compression doesn't earn another more room.
void check_decompressed(uint64_t made, uint64_t stored, std::string_view subject);

// A name or record of a stated size. A size that the input doesn't have is Malformed, whatever the
// limit says.
std::string_view take_sized(ByteReader& reader, uint64_t size, std::string_view subject);

// Where a file refers to rows by number, a few bytes can ask for the work of a very long row, again
// and again. Rows of a usual size are free.
class RepeatMeter {
 public:
  explicit RepeatMeter(std::string subject) : subject_(std::move(subject)) {}

  void add(size_t bytes) {
    constexpr size_t kUsualBytes = 4096;
    if (bytes > kUsualBytes) kRepeatLimit.check(bytes_ += bytes, subject_);
  }

 private:
  std::string subject_;
  uint64_t bytes_ = 0;
};

}  // namespace truestack
