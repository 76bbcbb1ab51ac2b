#pragma once

// Where an engine's readings go. An engine says what it saw and for how many ticks that held, and
// knows nothing of the profile that is made of it. Times are from the start, unless called `now`.

#include <memory>

#include "target/reading.h"

namespace truestack {

struct TargetThread;

class ThreadSink {
 public:
  // The scheduler's state may have changed while the stack could not.
  enum class Counted : uint8_t { AsRead, OnCpu, WaitingForCpu };

  virtual ~ThreadSink() = default;

  // Makes this the thread's reading. False, and the last one stays, if it has no frame to show.
  virtual bool take(const Reading& reading, int64_t now) = 0;
  virtual bool has_reading() const = 0;

  // The reading held for that many ticks in a row, of which the first was at `time_ns`.
  virtual void count(uint64_t ticks, int64_t time_ns, Counted counted) = 0;

  // The reading was made once, and stands for that many ticks from `time_ns` on.
  virtual void weigh(uint64_t ticks, int64_t time_ns, Counted counted) = 0;

  // The same for a thread that was seen on a CPU with no frame to show. Its reading stays.
  virtual void weigh_frameless(uint64_t ticks, int64_t time_ns) = 0;

  // Ignored before the first reading: until then the thread may not be Python's at all.
  virtual void lose(uint64_t ticks, int64_t time_ns) = 0;
};

// Suspended tasks are read from outside, whatever the engine. It only says when.
class TaskPacer {
 public:
  virtual ~TaskPacer() = default;

  // Reads all at once. For the start of a recording, whose clock waits for it.
  virtual void read_ahead() = 0;

  // Call at each tick, after the threads have been sampled.
  virtual void advance(uint64_t tick) = 0;

  // Call when the recording or the program ends.
  virtual void finish() = 0;
};

// Lives as long as one program in one process, and outlives its threads' sinks.
class ProcessSink {
 public:
  virtual ~ProcessSink() = default;

  virtual std::unique_ptr<ThreadSink> add_thread(const TargetThread& thread) = 0;
  virtual void start_python() = 0;

  // Memory is read only after the process has run, and not too often.
  virtual void note_running() = 0;
  virtual void read_memory(int64_t now, int64_t time_ns) = 0;

  // A thread was read as it touched pages for the first time.
  virtual void add_growth(pid_t tid, const Reading& reading, uint64_t bytes, int64_t now) = 0;

  virtual TaskPacer* tasks() = 0;  // null unless tasks are recorded

  // Follows the counting of all that stands.
  virtual void flush(bool is_last) = 0;
};

}  // namespace truestack
