#pragma once

#include <functional>
#include <memory>

#include "model/copier.h"
#include "model/sink.h"
#include "os/process/child.h"
#include "record/death_watch.h"
#include "record/session.h"

namespace truestack {

class HeapRecorder;
class Sampler;
class Survivors;
struct Recording;
struct Target;

// Samples a process and its descendants into a profile and a sink, which it flushes but doesn't
// finish. Every failure is an Error.
class Recorder {
 public:
  Recorder(const RecordOptions& options, Profile& profile, Sink& sink);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // Each returns when the target has ended, the duration is over or a signal says so. With a
  // duration, the target's descendants are waited for too.
  void record(pid_t pid);
  void record(Child& child);

  // `between_ticks` is called every 10 ms or sooner, while no thread is stopped. The recording ends
  // when it returns false.
  void share_time_with(std::function<bool()> between_ticks) {
    between_ticks_ = std::move(between_ticks);
  }

  // For a recording without end, whose sink keeps nothing of the profile that it can't renew.
  struct Rolling {
    int64_t every_ns = 0;  // the sink is also flushed at each multiple of this
    // The samples up to about this time, from the start, have been written.
    std::function<void(int64_t)> on_settled;
    // The profile has dropped the rows that the recording no longer needs, and renumbered the rest.
    std::function<void(ProfileCopier&)> on_renewed;
  };
  void roll(Rolling rolling) { rolling_ = std::move(rolling); }

  // `on_death` hears of each process that a signal killed, before the sink is next flushed.
  void report_deaths(std::function<void(const Death&)> on_death) {
    on_death_ = std::move(on_death);
  }

  // Whether a signal ended the recording.
  bool was_interrupted() const { return is_interrupted_; }

 private:
  void wait_for_python();
  void run();
  void take_signals();
  bool has_root_ended();
  bool is_over(int64_t now);
  void follow_orphans(int64_t now);
  void keep_books(int64_t now);
  std::vector<std::string> unseen() const;
  void note_omissions();
  void flush(int64_t now, bool is_last);
  void settle_ended_processes(bool is_last);
  int64_t next_flush_after(int64_t now) const;
  int64_t end_of_period(int64_t now) const;
  void wait_for_names();
  void conclude();

  Profile& profile_;
  Sink& sink_;
  std::unique_ptr<Recording> recording_;
  std::unique_ptr<Target> target_;
  std::unique_ptr<Sampler> sampler_;
  std::unique_ptr<Survivors> survivors_;
  std::unique_ptr<HeapRecorder> heap_;  // null unless memory is recorded
  std::function<bool()> between_ticks_;
  std::function<void(const Death&)> on_death_;
  std::optional<Rolling> rolling_;
  int64_t settled_ns_ = 0;
  pid_t root_ = 0;
  Child* child_ = nullptr;
  int64_t start_ns_ = 0;
  std::optional<int64_t> root_end_ns_;
  int64_t next_child_poll_ns_ = 0;
  int64_t next_orphan_search_ns_ = 0;
  int64_t next_early_settling_ns_ = 0;
  int64_t next_death_search_ns_ = 0;
  bool child_needs_poll_ = true;
  bool is_interrupted_ = false;
};

}  // namespace truestack
