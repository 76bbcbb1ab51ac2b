#pragma once

// Turns the changes of a heap into samples of bytes.
//
// A moment lies between two times, between an allocation and a free, or just before a program's
// end. Choosing a moment costs nothing: an account saves what it had then when it next
// changes. So one pass is enough, in memory that follows the stacks with bytes alive.

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "analysis/memory/ending.h"
#include "model/alive_blocks.h"
#include "model/sink.h"

namespace truestack {

// The change as a sample of `allocated` or `growth`, if it is one of that mode.
std::optional<Sample> as_sample(const HeapChange& change, Mode mode, MeasureId measure);

// Finds the moments of `peak` and `held`, and what was alive at each.
class MomentLedger {
 public:
  MomentLedger(const Profile& profile, TimeRange range)
      : profile_(profile), range_(range), ending_(profile) {}

  void add(const HeapChange& change);

  // After the last change, when the profile's duration is known.
  void conclude();

  // Nothing if there was no change.
  std::optional<int64_t> time_of(Mode mode) const { return moments_.at(place_of(mode)).time_ns; }
  void weigh(Mode mode, MeasureId measure, Sink& sink) const;

  // Alive now, without the markers of unsampled memory.
  uint64_t sampled_bytes() const { return sampled_bytes_; }

 private:
  static constexpr size_t kPeak = 0;
  static constexpr size_t kHeld = 1;
  static size_t place_of(Mode mode) { return mode == Mode::Peak ? kPeak : kHeld; }

  struct Moment {
    std::optional<int64_t> time_ns;
    uint64_t edition = 0;  // rises each time that another is chosen
  };
  // One thread's and stack's part in one mode.
  struct Balance {
    AliveAmount now;
    AliveAmount saved;
    uint64_t edition = 0;  // of the moment that `saved` is from

    const AliveAmount& at(const Moment& moment) const {
      return edition == moment.edition ? saved : now;
    }
  };
  using Account = std::array<Balance, 2>;

  void choose(size_t place, int64_t time_ns);
  void consider_peak(int64_t last_ns);
  void book(const HeapChange& change);
  void close_empty_accounts();

  const Profile& profile_;
  TimeRange range_;
  Ending ending_;
  std::unordered_map<uint64_t, Account> accounts_;  // by thread and stack
  size_t accounts_after_closing_ = 0;
  std::array<Moment, 2> moments_;
  int64_t now_ns_ = 0;
  uint64_t all_bytes_ = 0;
  uint64_t sampled_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  bool is_at_peak_ = false;   // ever since it was reached
  bool is_rising_ = false;    // by an allocation, since the last free
  bool is_ending_ = false;    // a program has ended at this very time
  bool goes_beyond_ = false;  // the end of the range
};

}  // namespace truestack
