#pragma once

// Charges each wait for a GIL to the stack that held that GIL at the same tick. Where holders
// are not seen at every tick, it is charged to the one that was seen nearest in time.
//
// Samples are in order per thread only, so a wait is kept until its holders must have come.

#include <deque>
#include <map>
#include <vector>

#include "model/moments.h"

namespace truestack {

class GilLedger {
 public:
  struct Debt {
    ThreadId waiter{};  // None once there are too many debts to keep apart
    ThreadId holder{};
    StackId stack{};

    auto operator<=>(const Debt&) const = default;
  };

  explicit GilLedger(const Profile& profile) : profile_(profile) {}

  void add(const Sample& sample);

  // Weights. Waits during which no holder was seen are in none of them.
  const std::map<Debt, double>& settle();

 private:
  // Ticks are numbered by time, and `last` is inside.
  struct Wait {
    int64_t first, last;
    ThreadId thread;
    double weight;
  };
  struct Hold {
    int64_t last;
    ThreadId thread;
    StackId stack;
  };
  struct Gil {
    std::map<int64_t, Hold> holds;  // by first tick
    std::deque<Wait> waits;
    int64_t latest = 0;
    int64_t reach = 0;  // how far from a wait its holder may have been seen
  };

  static void add_hold(Gil& gil, int64_t first, const Hold& hold);
  void catch_up(Gil& gil, int64_t tick);
  static const Hold* nearest_hold(const Gil& gil, const Wait& wait);
  void charge(const Gil& gil, const Wait& wait);
  void add_debt(const Wait& wait, const Hold& hold, double weight);

  const Profile& profile_;
  std::map<std::pair<ProcessId, uint32_t>, Gil> gils_;  // by interpreter
  std::map<Debt, double> debts_;
  std::vector<std::pair<const Hold*, int64_t>> overlaps_;  // with one wait, in ticks
  size_t swept_gils_ = 0;
};

}  // namespace truestack
