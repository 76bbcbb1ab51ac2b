#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/perf/address_spaces.h"
#include "formats/perf/data_records.h"
#include "formats/perf/sample_builder.h"

namespace truestack::perf {

// Applies records in the order of their times, which is not the order of the file.
class Timeline {
 public:
  // `path` is that of the recording, or empty.
  Timeline(const Recording& recording, const std::string& path, Profile& profile, Sink& sink);

  // Without this, the first event is read.
  void choose_event(const std::string& event);

  void add(Record record);

  // perf empties each CPU's buffer in turn, so nothing older than the previous round can follow.
  void end_round();

  // Applies what is left. If the chosen event has no sample, it names the first that has.
  std::optional<std::string> flush();

  void finish(const std::string& input_name);
  uint64_t samples() const { return builder_.count(); }

 private:
  void apply_until(uint64_t time);
  void apply(const Record& record);
  void add_sample(const Record& record);
  void name_frames(const Record& record);

  const Recording& recording_;
  Profile& profile_;
  SampleBuilder builder_;
  AddressSpaces spaces_;
  std::multimap<uint64_t, Record> pending_;
  size_t pending_bytes_ = 0;
  uint64_t latest_ = 0;
  uint64_t previous_round_ = 0;
  std::map<int32_t, std::string> names_;
  Observation sample_;
  bool has_chosen_event_ = false;
  bool has_kept_sample_ = false;
  std::optional<std::string> first_event_;
  uint64_t lost_records_ = 0;
  uint64_t lost_samples_ = 0;
};

}  // namespace truestack::perf
