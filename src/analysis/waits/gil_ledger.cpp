#include "analysis/waits/gil_ledger.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/quantity.h"

namespace truestack {
namespace {

// Our recorder writes a thread's samples at least once a second. Other programs promise nothing.
constexpr int64_t kLatenessNs = 2 * kSecond;
constexpr size_t kMostKept = 512 * 1024;
constexpr size_t kMostDebts = 256 * 1024;
constexpr int64_t kLongestGap = 2;  // in ticks, between two holds of one thread that count as one
constexpr int64_t kReachInHolds = 4;
constexpr size_t kFewGils = 16;
constexpr size_t kMostHoldsInWait = 64 * 1024;
constexpr size_t kMostHoldsNearWait = 256;

}  // namespace

void GilLedger::add(const Sample& sample) {
  const Info& info = profile_.info;
  const bool holds = sample.state.is(StateBit::HoldsGil);
  if ((!holds && !sample.state.is(StateBit::WaitsForGil)) || !info.has_times ||
      info.period_ns() <= 0 || sample.time_ns < 0 || sample.duration_ns < 0)
    return;
  const auto ticks = [&](int64_t time_ns) {
    return std::min(time_ns / *info.period_ns(), INT64_MAX / 8);
  };
  // A weighed sample was seen only in the last of its periods.
  const Moments moments = moments_of(sample, info);
  const int64_t length = ticks(moments.duration_ns) + 1;
  const int64_t last = ticks(sample.time_ns) + length - 1;
  const int64_t first = is_weighed(sample, info) ? last : last - length + 1;
  Gil& gil = gils_[{profile_.threads[sample.thread].process, sample.interpreter}];
  if (!holds) {
    gil.waits.push_back({first, last, sample.thread, sample.weight});
  } else if (is_weighed(sample, info)) {
    add_hold(gil, first - (length - 1) / 2, {last + length / 2, sample.thread, sample.stack});
    gil.reach = std::min(length, INT64_MAX / 8 / kReachInHolds) * kReachInHolds;
  } else {
    add_hold(gil, first, {last, sample.thread, sample.stack});
  }
  if (info.engine.empty()) {
    catch_up(gil, 0);
    return;
  }
  gil.latest = std::max(gil.latest, last);
  const int64_t lateness = ticks(kLatenessNs) + 1;
  catch_up(gil, gil.latest - lateness);
  while (!gil.holds.empty() && gil.holds.begin()->second.last < gil.latest - 2 * lateness)
    gil.holds.erase(gil.holds.begin());

  // Processes come and go, and one that has ended sends nothing that would let its holds go.
  if (gils_.size() < 2 * swept_gils_ + kFewGils) return;
  for (auto& [key, each] : gils_) {
    if (each.latest >= last - 2 * lateness) continue;
    catch_up(each, INT64_MAX);
    each.holds.clear();
  }
  std::erase_if(gils_, [](const auto& entry) {
    return entry.second.holds.empty() && entry.second.waits.empty();
  });
  swept_gils_ = gils_.size();
}

// Where threads have clocks of their own, their ticks fall unevenly into ours.
void GilLedger::add_hold(Gil& gil, int64_t first, const Hold& hold) {
  const auto next = gil.holds.upper_bound(first);
  if (next != gil.holds.begin()) {
    Hold& before = std::prev(next)->second;
    if (before.thread == hold.thread && first - before.last <= kLongestGap + 1) {
      before.last = std::max(before.last, before.stack == hold.stack ? hold.last : first - 1);
      if (before.last >= hold.last) return;
      first = before.last + 1;
    }
  }
  gil.holds.try_emplace(first, hold);
}

void GilLedger::catch_up(Gil& gil, int64_t tick) {
  for (; !gil.waits.empty() && (gil.waits.front().last < tick || gil.waits.size() > kMostKept);
       gil.waits.pop_front())
    charge(gil, gil.waits.front());
  if (gil.holds.size() > kMostKept) gil.holds.erase(gil.holds.begin());
}

const GilLedger::Hold* GilLedger::nearest_hold(const Gil& gil, const Wait& wait) {
  const Hold* nearest = nullptr;
  int64_t least = gil.reach + 1;
  auto hold = gil.holds.upper_bound(wait.first - gil.reach);
  if (hold != gil.holds.begin()) --hold;
  for (size_t step = 0;
       hold != gil.holds.end() && hold->first < wait.last + least && step < kMostHoldsNearWait;
       ++hold, ++step) {
    const int64_t distance = std::max(hold->first - wait.last, wait.first - hold->second.last);
    if (hold->second.thread == wait.thread || distance >= least) continue;
    nearest = &hold->second;
    least = distance;
  }
  return nearest;
}

void GilLedger::charge(const Gil& gil, const Wait& wait) {
  overlaps_.clear();
  int64_t held = 0;
  auto hold = gil.holds.upper_bound(wait.first);
  if (hold != gil.holds.begin()) --hold;
  int64_t next = wait.first;
  for (size_t step = 0;
       hold != gil.holds.end() && hold->first <= wait.last && step < kMostHoldsInWait;
       ++hold, ++step) {
    const int64_t first = std::max(next, hold->first);
    const int64_t last = std::min(wait.last, hold->second.last);
    if (last < first || hold->second.thread == wait.thread) continue;
    held += overlaps_.emplace_back(&hold->second, last - first + 1).second;
    next = last + 1;
  }
  // Somebody held it all the while, and sparse samples only happened not to fall there.
  const bool is_sparse = gil.reach > 0;
  const auto ticks = static_cast<double>(is_sparse ? held : wait.last - wait.first + 1);
  // In binary fractions, so that the parts of a whole weight add up to exactly that.
  constexpr double kGrain = 1 << 16;
  double passed = 0;
  double charged = 0;
  for (const auto& [holder, length] : overlaps_) {
    passed += static_cast<double>(length);
    const double due = std::floor(wait.weight * passed / ticks * kGrain) / kGrain;
    add_debt(wait, *holder, due - std::exchange(charged, due));
  }
  if (const Hold* nearest = is_sparse && held == 0 ? nearest_hold(gil, wait) : nullptr)
    add_debt(wait, *nearest, wait.weight);
}

void GilLedger::add_debt(const Wait& wait, const Hold& hold, double weight) {
  Debt debt{wait.thread, hold.thread, hold.stack};
  if (debts_.size() >= kMostDebts && !debts_.contains(debt)) debt.waiter = ThreadId::None;
  debts_[debt] += weight;
}

const std::map<GilLedger::Debt, double>& GilLedger::settle() {
  for (auto& [key, gil] : gils_) catch_up(gil, INT64_MAX);
  return debts_;
}

}  // namespace truestack
