#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "analysis/code/plumbing.h"
#include "analysis/memory/moment_ledger.h"
#include "analysis/selection/tally.h"
#include "analysis/waits/coverage.h"
#include "model/profile.h"

namespace truestack {

// A stretch of a running recording, up to its latest flush.
struct Stretch {
  int64_t length_ns = 0;
  std::vector<Tally::Row> rows;  // may repeat a thread and stack

  // The rows of each mode of memory. Those of a moment are of the whole recording.
  std::map<Mode, std::vector<Tally::Row>> bytes;
  std::map<Mode, std::optional<int64_t>> moments_ns;
};

// Sums a running recording twice: all of it, and a recent window that moves at each flush.
class History final : public Sink {
 public:
  // With `is_native`, the interpreter's plumbing is folded as in a report.
  History(Profile& profile, int64_t window_ns, bool is_native);

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override { coverage_.add(loss); }
  void add_heap(const HeapChange& change) override;
  void flush() override;

  Stretch recent() const;
  Stretch whole() const;

  Coverage coverage() const { return coverage_.conclude(); }
  uint64_t flushes() const { return flushes_; }

  // Summed over the processes that still ran a moment ago.
  uint64_t resident_bytes() const;

 private:
  struct Slice {
    int64_t start_ns = 0;
    std::vector<Tally::Row> rows;
    std::map<Mode, std::vector<Tally::Row>> bytes;
  };

  void add_moments(Stretch& stretch) const;

  const Profile& profile_;
  int64_t window_ns_;
  std::optional<PlumbingFolder> plumbing_;
  int64_t end_ns_ = 0;
  uint64_t flushes_ = 0;
  std::unique_ptr<Tally> pending_ = std::make_unique<Tally>();
  std::deque<Slice> slices_;
  Tally whole_;
  std::map<Mode, Tally> pending_bytes_;
  std::map<Mode, Tally> whole_bytes_;
  MomentLedger ledger_{profile_, {}};
  CoverageCounter coverage_{profile_};
  std::map<int64_t, MemoryReading> memory_;  // the latest, by pid
};

}  // namespace truestack
