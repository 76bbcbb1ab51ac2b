#pragma once

#include <cstdint>
#include <optional>

namespace truestack {

// Holds what a thread's readings say of its time off the CPUs against what the kernel says. On a
// busy machine we tend to get a CPU just as a thread has left it, and a very short wait is over
// before it has been read. A difference that chance explains is left alone.
class AbsenceAccount {
 public:
  explicit AbsenceAccount(int64_t period_ns) : period_ns_(period_ns) {}

  // At each look that finds that the thread has run, with the ticks that the look stands for.
  void note_look(int64_t now, int64_t cpu_ns, uint64_t arrivals, uint64_t weight);

  // How many of that look's ticks may be counted as off the CPUs.
  uint64_t allowed() const;
  void count(uint64_t ticks) { counted_ += static_cast<double>(ticks); }

  // Ticks off the CPUs that no reading has. Each is returned once.
  uint64_t take_unseen();

  // For a thread that has no frames to show.
  void restart() { *this = AbsenceAccount(period_ns_); }

 private:
  double tolerance(double variance) const;

  int64_t period_ns_;
  std::optional<int64_t> first_absent_ns_;  // the clock, less its CPU time
  double absent_ = 0;                       // in ticks, like the rest
  double counted_ = 0;
  double weight_ = 0;   // of the last look
  double squares_ = 0;  // of the weights of all looks

  uint64_t arrivals_ = 0;        // 0 on a kernel that doesn't count them
  double switched_weights_ = 0;  // of the looks before which it had left its CPU
  double switched_squares_ = 0;
};

}  // namespace truestack
