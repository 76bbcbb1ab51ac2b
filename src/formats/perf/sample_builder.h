#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack::perf {

// One sample as perf has it. What isn't known is zero or empty.
struct Observation {
  std::string command;  // the thread's name
  int64_t pid = 0;
  int64_t tid = 0;
  std::optional<int64_t> time_ns;
  uint64_t period = 0;
  std::vector<FrameId> frames;  // innermost first

  // Set if the kernel took the user's part of the chain later, as the thread returned to it.
  std::optional<uint64_t> cookie;
  bool has_user_frame = false;  // the first of that part is here already
};

// Turns perf's samples into ours. A profile has one unit, so only one event is kept.
class SampleBuilder {
 public:
  SampleBuilder(Profile& profile, Sink& sink) : profile_(profile), sink_(sink) {}

  // Without this, the event of the first sample is kept.
  void choose_event(std::string_view event);
  bool keeps(std::string_view event);

  // Of an event that is kept.
  void add(const Observation& observation);

  // Completes the thread's samples that have this cookie, both those before and those after.
  void add_user_chain(int64_t tid, uint64_t cookie, const std::vector<FrameId>& frames);

  void set_parent(int64_t pid, int64_t parent_pid) { parents_[pid] = parent_pid; }
  uint64_t count() const { return count_; }
  uint64_t truncated() const { return truncated_; }
  void finish(const std::string& input_name);

 private:
  // One thread's. Samples behind one that waits for its user chain wait too, to keep their order.
  struct Deferral {
    std::vector<Observation> waiting;
    std::optional<uint64_t> cookie;  // of the last chain that came
    StackId chain{};
    size_t depth = 0;
    bool is_truncated = false;

    bool has_chain_for(const Observation& sample) const {
      return cookie && sample.cookie == cookie;
    }
  };

  Deferral& deferral_of(int64_t tid);
  void release(int64_t tid);
  void deliver(const Observation& observation, StackId callers);
  void settle_unit(const Observation& first);
  ThreadId thread_of(const Observation& observation);

  Profile& profile_;
  Sink& sink_;
  std::optional<std::string> event_;
  std::string last_kept_;
  std::set<std::string> other_events_;
  std::map<int64_t, int64_t> parents_;
  std::map<int64_t, ProcessId> processes_;
  std::map<std::pair<int64_t, int64_t>, ThreadId> threads_;
  std::optional<int64_t> start_ns_;
  std::map<int64_t, Deferral> deferrals_;  // by tid
  std::set<int64_t> waiting_threads_;
  size_t waiting_bytes_ = 0;
  uint64_t count_ = 0;
  uint64_t truncated_ = 0;
  uint64_t without_user_chain_ = 0;
};

}  // namespace truestack::perf
