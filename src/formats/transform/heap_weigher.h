#pragma once

#include <optional>
#include <vector>

#include "analysis/memory/moment_ledger.h"
#include "formats/transform/sample_log.h"

namespace truestack {

// The mode of memory that the profile was recorded for, if it has that.
inline std::optional<Mode> opening_mode(const Info& info) {
  return info.heap && info.opens_in && info.heap->has(*info.opens_in) ? info.opens_in
                                                                      : std::nullopt;
}

// Gives each of the profile's measures of memory its samples, from the heap's changes. Those go on
// only if they are not left out.
class HeapWeigher final : public ForwardingSink {
 public:
  HeapWeigher(Profile& profile, TimeRange range, Sink& next)
      : ForwardingSink({&next}), profile_(profile), range_(range), next_(next) {}

  void add_heap(const HeapChange& change) override;

  // After the producer is done. It doesn't finish the next sink.
  void conclude();

 private:
  void start();

  Profile& profile_;
  TimeRange range_;
  Sink& next_;
  bool has_started_ = false;
  std::vector<MeasureId> measures_;
  std::optional<MomentLedger> ledger_;
};

// Stands before a writer that takes a recording's memory only as samples: those of the mode that it
// opens in, in place of its time; or else, with `as_columns`, those of all modes beside its time.
// Other sinks share the profile, so it has these measures only while the writer finishes.
class HeapAsSamples final : public ForwardingSink {
 public:
  HeapAsSamples(Profile& profile, bool as_columns, Sink& writer)
      : ForwardingSink({&writer}), profile_(profile), as_columns_(as_columns), writer_(writer) {}

  void add_sample(const Sample& sample) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;
  void finish() override;

  // Whether the writer gets any memory.
  bool has_room() const { return as_columns_ || replaces_time(); }

 private:
  bool replaces_time() const { return opening_mode(profile_.info).has_value(); }

  Profile& profile_;
  bool as_columns_;
  Sink& writer_;
  SampleLog changes_;
};

}  // namespace truestack
