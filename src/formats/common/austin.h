#pragma once

#include <string_view>

#include "model/profile.h"

namespace truestack {

// Austin gives the same keys and values in its text and in MOJO.
class AustinMetadata {
 public:
  explicit AustinMetadata(Info& info) : info_(info) {}

  void add(std::string_view key, std::string_view value);

  // Sets the unit. Keys that would change what samples mean are ignored from then on.
  void start_samples();

  // `idle` is only given in Austin's full mode.
  ThreadState state(bool idle) const;

  bool measures_memory() const { return measures_memory_; }

  // Austin names itself first, and gives the duration last.
  bool has_started() const { return has_started_; }
  bool lacks_end() const { return has_started_ && !info_.duration_ns; }

 private:
  Info& info_;
  bool has_started_ = false;
  bool has_samples_ = false;
  bool measures_memory_ = false;
  bool tells_idleness_ = false;
};

}  // namespace truestack
