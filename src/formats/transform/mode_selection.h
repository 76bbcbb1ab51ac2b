#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// Applies --mode to a file that is being read. A file may hold only one mode's samples already,
// or not know the state that is asked for, and neither may pass for an empty answer.
class ModeSelection final : public ForwardingSink {
 public:
  ModeSelection(Mode mode, Profile& profile, Sink& next, bool with_tasks = false)
      : ForwardingSink({&next}), mode_(mode), profile_(profile), with_tasks_(with_tasks) {}

  void add_sample(const Sample& sample) override;

  // After the reader is done: warns, or throws Error, and leaves the mode in the profile.
  void conclude(std::string_view input_name);

 private:
  Mode recorded_mode();

  Mode mode_;
  Profile& profile_;
  bool with_tasks_;  // beside the threads, in mode Wall
  std::optional<Mode> recorded_;
  uint64_t known_ = 0;
  uint64_t unknown_ = 0;
  bool has_left_out_tasks_ = false;
};

}  // namespace truestack
