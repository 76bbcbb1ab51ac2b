#pragma once

#include "record/recorded_process.h"

namespace truestack {

// Turns one thread's readings into samples and losses. Its Python name is looked for at once, then
// ever more rarely.
class RecordedThread final : public ThreadSink {
 public:
  RecordedThread(Recording& recording, RecordedProcess& process, const TargetThread& thread)
      : recording_(recording), process_(process), thread_(thread) {}
  RecordedThread(const RecordedThread&) = delete;
  RecordedThread& operator=(const RecordedThread&) = delete;
  ~RecordedThread() override;

  static RecordedThread& of(const TargetThread& thread) {
    return static_cast<RecordedThread&>(*thread.sink);
  }

  bool take(const Reading& reading, int64_t now) override;
  bool has_reading() const override { return has_reading_; }
  void count(uint64_t ticks, int64_t time_ns, Counted counted) override;
  void weigh(uint64_t ticks, int64_t time_ns, Counted counted) override;
  void weigh_frameless(uint64_t ticks, int64_t time_ns) override;
  void lose(uint64_t ticks, int64_t time_ns) override;

  const Held<ThreadId>& row() const { return row_; }
  bool is_name_stale(int64_t now) const { return was_read_since_naming_ && now >= next_naming_ns_; }
  void look_for_name();

 private:
  void write(uint64_t observations, uint64_t ticks, int64_t time_ns, Counted counted);
  Unexplained cause_of_no_frame();
  std::optional<std::string> python_name();

  Recording& recording_;
  RecordedProcess& process_;
  const TargetThread& thread_;
  pid_t tid_ = thread_.tid();
  Held<ThreadId> row_;
  Observation observation_;
  Held<StackId> last_wait_;

  std::vector<PythonThread> states_;  // at its last reading that had any
  std::string system_name_;
  int64_t first_read_ns_ = 0;
  int64_t next_naming_ns_ = 0;
  int64_t naming_cost_ns_ = 0;
  bool has_reading_ = false;
  bool has_had_python_state_ = false;
  bool was_seen_frameless_ = false;
  bool was_read_since_naming_ = false;
  bool has_python_name_ = false;
  int64_t eager_namings_ = 0;
};

}  // namespace truestack
