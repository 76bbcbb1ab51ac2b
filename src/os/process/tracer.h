#pragma once

// Stops one thread for a moment.
//
// We are attached only from just before the stop to just after it, never in between. A tracer that
// stays makes every ignored signal interrupt the target's calls, keeps debuggers out and disarms
// setuid children. If we die while attached, the kernel detaches and the thread runs on.

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

namespace truestack {

// For whoever asks for stops.
constexpr std::string_view kRiskOfStops =
    "a stop can cut a system call short, make one fail with EINTR, or start a setuid child without "
    "its rights";

class Tracer {
 public:
  enum class Outcome : uint8_t {
    Stopped,  // until resume()
    Refused,  // it has another tracer, or we may not trace it
    Missed,   // it has exited, or was too slow to stop
  };

  // A thread that has not stopped within `patience_ns` is missed.
  explicit Tracer(int64_t patience_ns) : patience_ns_(patience_ns) {}
  Tracer();
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  // The words of a user_regs_struct; all zero if they can't be read.
  using RegisterWords = std::array<uint64_t, 34>;

  // A thread that `needs_our_cpu` can stop only while we sleep.
  Outcome stop(pid_t pid, pid_t tid, bool needs_our_cpu = false);

  // Of the stopped thread.
  const RegisterWords& registers() const { return current_.registers; }

  // A system call that the stop interrupted goes on.
  void resume();

  // A thread in an uninterruptible wait stops late, and can be let go only then.
  bool has_stragglers() const { return !stragglers_.empty(); }
  void release_stragglers();

  // The exits of this child and of orphans are for its launcher to collect, even if we are
  // attached.
  void leave_exit_of(pid_t child) { launched_ = child; }

  uint64_t stops() const { return stops_; }
  int64_t stopped_ns() const { return stopped_ns_; }

 private:
  struct Tracee {
    pid_t pid = 0;
    pid_t tid = 0;
    int signal = 0;  // that it was about to receive
    RegisterWords registers{};
  };
  enum class Progress : uint8_t { Pending, Stopped, Gone };

  Progress check(Tracee& tracee) const;
  void detach(const Tracee& tracee);

  int64_t patience_ns_;
  Tracee current_;
  int64_t interrupted_at_ = 0;
  std::vector<Tracee> stragglers_;
  pid_t launched_ = 0;
  uint64_t stops_ = 0;
  int64_t stopped_ns_ = 0;
};

}  // namespace truestack
