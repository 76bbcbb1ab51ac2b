#pragma once

#include "record/recorded_process.h"

namespace truestack {

// Turns one thread's readings into samples and losses. Its Python name is looked for at once, then
// ever more rarely.
class RecordedThread final : public ThreadSink {
 public:
  RecordedThread(Recording& recording, RecordedProcess& process, const TargetThread& thread)
      : recording_(recording), process_(process), thread_(thread) {}

  static RecordedThread& of(const TargetThread& thread) {
    return static_cast<RecordedThread&>(*thread.sink);
  }

  bool take(const Reading& reading, int64_t now) override;
  bool has_reading() const override { return static_cast<bool>(row_); }
  void count(uint64_t ticks, int64_t time_ns, Counted counted) override;
  void weigh(uint64_t ticks, int64_t time_ns, Counted counted) override;
  void weigh_frameless(uint64_t ticks, int64_t time_ns) override;
  void lose(uint64_t ticks, int64_t time_ns) override;

  const Held<ThreadId>& row() const { return row_; }
  bool was_read_since_naming() const { return was_read_since_naming_; }
  void look_for_name();

 private:
  void write(uint64_t observations, uint64_t ticks, int64_t time_ns, Counted counted);
  std::optional<std::string> python_name();

  Recording& recording_;
  RecordedProcess& process_;
  const TargetThread& thread_;
  Held<ThreadId> row_;
  Observation observation_;
  Held<StackId> last_wait_;

  std::vector<PythonThread> states_;  // at its last reading that had any
  std::string system_name_;
  Backoff naming_{3, kSecond};
  bool was_read_since_naming_ = false;
  bool has_python_name_ = false;
};

}  // namespace truestack
