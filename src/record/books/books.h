#pragma once

// Compares the CPU time that the kernel charges with the samples, and writes what those lack under
// a marker.
//
// A sample can't be taken back, so time is written only when it is sure to be missing. Samples are
// late, so the newest time waits. They are noisy both ways, so as much as chance explains waits
// too, and a surplus is kept to offset later shortfalls. The end of the recording settles the rest.
// Times are from the start.

#include <map>

#include "os/process/family_clock.h"
#include "record/books/account.h"
#include "record/ids/interner.h"

namespace truestack {

// Whether it hears of each Python process by itself, however short. The others poll.
inline bool sees_all_python(Engine engine) {
  return engine == Engine::Bpf || engine == Engine::Timer;
}

class Books {
 public:
  Books(const RecordOptions& options, Interner& interner, Quality& quality);

  FamilyClock& clock() { return clock_; }

  // For each program that an engine follows. The process's earlier one ends.
  std::shared_ptr<ProgramAccount> open(pid_t pid);
  const Held<ProcessId>& row_of(ProgramAccount& account);

  // For each sample on a CPU. One without frames has a `cause`.
  void note_sample(ProgramAccount& account, uint64_t ticks, int64_t time_ns,
                   std::optional<Unexplained> cause = std::nullopt) const;

  // How many of a sample's ticks came so late that they are in the profile already, as missed.
  uint64_t written_already(ProgramAccount& account, uint64_t ticks);

  // What a process has used before we attached to it doesn't count.
  void start(int64_t start_ns, bool is_attached);

  // Reads the kernel's accounts as often as is cheap. Call it often.
  void keep_up(int64_t time_ns);
  void read(int64_t time_ns, bool is_last);

  // Writes what is sure to be missing; at the last, all that is.
  void settle(bool is_last);

  // Leaves out the time that has been read so far.
  void write_off();

  // As of the last reading.
  std::vector<const ProgramAccount*> python_processes() const;

 private:
  std::shared_ptr<ProgramAccount>& current(pid_t pid);
  void end(std::shared_ptr<ProgramAccount> account, std::shared_ptr<ProgramAccount> heir);
  void find_children(int64_t time_ns);
  void enter(const FamilyClock::Use& use, int64_t time_ns);
  void pass_on_surpluses();
  static void pass_on_small_shortfall(ProgramAccount& account);
  void fade(int64_t elapsed_ns);
  int64_t noise_ns(double variance) const;
  int64_t due_ns(Shortfall& shortfall, int64_t until_ns, int64_t kept_ns);
  void settle_children(ProgramAccount& account, int64_t until_ns, bool is_final);
  void settle_own(ProgramAccount& account, int64_t until_ns, bool is_final);
  void write(ProgramAccount& account, Unexplained cause, const std::vector<CpuSpan>& spans);

  Interner& interner_;
  Quality& quality_;
  int64_t period_ns_;
  int64_t quantum_ns_;  // the least CPU time that a sample may stand for
  bool sees_all_python_;
  bool has_late_samples_;  // of long system calls
  bool has_native_frames_;

  FamilyClock clock_;
  std::map<pid_t, std::shared_ptr<ProgramAccount>> current_;
  std::vector<std::shared_ptr<ProgramAccount>> ended_;  // each before its heir
  Shortfall spare_;  // the surplus that no account has a claim to
  double ended_variance_ = 0;
  std::array<int64_t, 3> carried_ns_{};  // by cause: less than a tick, which the next span gets

  int64_t start_ns_ = 0;  // on the monotonic clock
  int64_t read_ns_ = 0;
  int64_t settled_ns_ = 0;
  int64_t reading_cost_ns_ = 0;
  int64_t next_reading_ns_ = 0;
  int64_t next_search_ns_ = 0;
  int64_t next_glance_ns_ = 0;
};

}  // namespace truestack
