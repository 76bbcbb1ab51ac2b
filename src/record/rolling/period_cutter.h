#pragma once

// Cuts one long recording into periods, each a profile of its own with only the rows that it uses.
//
// The sampler never stops for this, so there is no gap. Samples come late and out of order, so each
// goes to the period of its own time, and a period stays open until all of them are in.
// Each period starts by finding the memory that is alive, so it needs none of those before it.

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "model/alive_blocks.h"
#include "model/copier.h"
#include "model/sink.h"

namespace truestack {

struct Period {
  Profile profile;
  std::unique_ptr<Sink> sink;
};

class PeriodCutter final : public Sink {
 public:
  struct Options {
    int64_t every_ns = 0;
    std::optional<int64_t> duration_ns;  // of the whole recording
    std::function<std::unique_ptr<Sink>(Profile&)> open;
    // The sink is not finished yet. Nothing in the period refers to the recording.
    std::function<void(std::shared_ptr<Period>)> close;
  };

  PeriodCutter(const Profile& recording, Options options);

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;
  void flush() override;
  void finish() override;

  // Says that the samples up to about this time have come.
  void settle(int64_t time_ns);

  // For when the recording's tables have been replaced by what `renewal` copied out of them.
  void follow(ProfileCopier& renewal);

 private:
  struct Open {
    std::shared_ptr<Period> period;
    ProfileCopier copy;
    int64_t start_ns = 0;
    int64_t clock_step_ns = 0;
  };

  int64_t number_of(int64_t time_ns) const;
  Open& open_at(int64_t time_ns);
  void add_within_period(const Sample& sample);
  static void add_within_period(Open& open, const HeapChange& change);
  void carry_heap_into(int64_t number, Open& open);
  void update(Open& open) const;
  void close_oldest();

  const Profile& recording_;
  Options options_;
  std::map<int64_t, Open> open_;  // by number
  int64_t first_unclosed_ = 0;
  std::optional<int64_t> flushed_ns_;
  Quality flushed_quality_;
  AliveBlocks alive_;
  int64_t first_without_heap_ = 0;  // the number of a period
  uint64_t flushed_lost_bytes_ = 0;
  int64_t first_clock_offset_ns_;
  int64_t clock_step_ns_ = 0;
};

}  // namespace truestack
