#pragma once

#include <optional>

#include "record/session.h"
#include "record/task_place.h"
#include "record/ticker.h"

namespace truestack {

struct MergedStack;

struct Observation {
  Sample sample;  // without its time, count and thread
  bool is_unsure = false;
  bool is_truncated = false;
  std::optional<TaskPlace> task;
  std::shared_ptr<MergedStack> merged;  // takes the place of the sample's stack, once it has names

  void renew(ProfileCopier& keep);
};

// Turns the observations of one thread into samples and losses. A thread that is off the CPUs can't
// change, so its observation stands, at no cost per tick, until it is told to end.
class Timeline {
 public:
  explicit Timeline(Session& session) : session_(session) {}

  ThreadId thread{};

  void add(const Observation& observation, const Tick& tick);
  void add_standing(const Observation& observation, const Tick& tick);
  bool has_standing() const { return standing_.has_value(); }

  // Writes the standing observation up to, but not including, tick `end`.
  void write_standing(uint64_t end);
  void end_standing(uint64_t end);

  // Ticks that the standing observation has covered and that are not written yet.
  uint64_t unwritten_ticks(uint64_t end) const {
    return standing_ && end > first_tick_ ? end - first_tick_ : 0;
  }

  void lose(uint64_t count, int64_t time_ns);
  void renew(ProfileCopier& keep);

 private:
  void write(const Observation& observation, int64_t time_ns, uint64_t count);

  Session& session_;
  std::optional<Observation> standing_;
  uint64_t first_tick_ = 0;
  int64_t first_time_ns_ = 0;
};

}  // namespace truestack
