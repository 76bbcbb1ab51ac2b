#include "analysis/memory/moment_ledger.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "analysis/memory/unsampled.h"

namespace truestack {

std::optional<Sample> as_sample(const HeapChange& change, Mode mode, MeasureId measure) {
  const bool is_allocation =
      change.event == HeapEvent::Allocated || change.event == HeapEvent::Passing;
  const bool is_wanted = mode == Mode::Allocated
                             ? is_allocation
                             : mode == Mode::Growth && change.event == HeapEvent::Touched;
  if (!is_wanted || change.bytes == 0) return std::nullopt;
  return Sample{.time_ns = change.time_ns,
                .count = change.count,
                .weight = static_cast<double>(change.bytes),
                .thread = change.thread,
                .stack = change.stack,
                .measure = measure};
}

void MomentLedger::add(const HeapChange& change) {
  if (!change.adds_alive() && !change.takes_back()) return;
  goes_beyond_ = goes_beyond_ || (range_.to_ns && change.time_ns >= *range_.to_ns);
  if (goes_beyond_) return;
  if (change.time_ns > now_ns_) {
    consider_peak(change.time_ns - 1);
    now_ns_ = change.time_ns;
    is_rising_ = is_ending_ = false;
  }
  const ProcessId process = profile_.threads[change.thread].process;
  ending_.note_life(process);
  if (change.event == HeapEvent::Allocated) is_rising_ = true;
  if (change.takes_back() && std::exchange(is_rising_, false)) consider_peak(now_ns_);
  if (change.event != HeapEvent::Left) {
    book(change);
    return;
  }
  if (!std::exchange(is_ending_, true)) consider_peak(now_ns_);
  is_at_peak_ = false;
  if (ending_.moves_to(now_ns_, process, sampled_bytes_)) choose(kHeld, now_ns_);
  const uint64_t before = sampled_bytes_;
  book(change);
  ending_.note_left(before - sampled_bytes_);
}

void MomentLedger::choose(size_t place, int64_t time_ns) {
  Moment& moment = moments_.at(place);
  moment = {time_ns, moment.edition + 1};
}

// What is alive now stays so until `last_ns`. Markers follow the blocks with a delay, so the last
// moment of a level peak is its truest.
void MomentLedger::consider_peak(int64_t last_ns) {
  if (range_.from_ns > last_ns || (all_bytes_ == 0 && !moments_[kPeak].time_ns)) return;
  is_at_peak_ = !moments_[kPeak].time_ns || sampled_bytes_ > peak_bytes_ ||
                (is_at_peak_ && sampled_bytes_ == peak_bytes_);
  if (!is_at_peak_) return;
  peak_bytes_ = sampled_bytes_;
  choose(kPeak, std::max(now_ns_, range_.from_ns.value_or(0)));
}

void MomentLedger::book(const HeapChange& change) {
  const auto [entry, is_new] =
      accounts_.try_emplace(uint64_t{index_of(change.thread)} << 32U | index_of(change.stack));
  Account& account = entry->second;
  for (const size_t place : {kPeak, kHeld}) {
    Balance& balance = account.at(place);
    balance.saved = balance.at(moments_.at(place));
    balance.edition = moments_.at(place).edition;
  }
  const bool is_sampled = !is_unsampled_memory(profile_.stacks, change.stack);
  AliveAmount& alive = account[kPeak].now;
  const uint64_t before = alive.bytes;
  alive.apply(change);
  all_bytes_ += alive.bytes - before;
  if (is_sampled) sampled_bytes_ += alive.bytes - before;
  // A marker's bytes were not allocated at any known time.
  if (!range_.from_ns || (is_sampled && change.born_ns >= *range_.from_ns))
    account[kHeld].now.apply(change);
  if (is_new) close_empty_accounts();
}

void MomentLedger::close_empty_accounts() {
  constexpr size_t kFewAccounts = 4096;
  if (accounts_.size() < kFewAccounts + 2 * accounts_after_closing_) return;
  std::erase_if(accounts_, [&](const auto& entry) {
    const auto& [peak, held] = entry.second;
    return peak.now.bytes == 0 && peak.at(moments_[kPeak]).bytes == 0 &&
           held.at(moments_[kHeld]).bytes == 0;
  });
  accounts_after_closing_ = accounts_.size();
}

void MomentLedger::conclude() {
  consider_peak(INT64_MAX);
  const int64_t end_ns = std::max(now_ns_, profile_.info.duration_ns.value_or(0));
  if (range_.to_ns && (goes_beyond_ || (*range_.to_ns < end_ns && all_bytes_ != 0))) {
    choose(kHeld, *range_.to_ns - 1);
  } else if (all_bytes_ != 0 && ending_.moves_to(end_ns, ProcessId::None, sampled_bytes_)) {
    choose(kHeld, range_.to_ns ? std::min(end_ns, *range_.to_ns - 1) : end_ns);
  }
}

void MomentLedger::weigh(Mode mode, MeasureId measure, Sink& sink) const {
  const size_t place = place_of(mode);
  const Moment& moment = moments_.at(place);
  if (!moment.time_ns) return;
  std::vector<std::pair<uint64_t, AliveAmount>> amounts;
  for (const auto& [key, account] : accounts_) {
    const AliveAmount& amount = account.at(place).at(moment);
    if (amount.bytes != 0) amounts.emplace_back(key, amount);
  }
  std::ranges::sort(amounts, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [key, amount] : amounts) {
    sink.add_sample({.time_ns = *moment.time_ns,
                     .count = amount.count,
                     .weight = static_cast<double>(amount.bytes),
                     .thread = static_cast<ThreadId>(key >> 32U),
                     .stack = static_cast<StackId>(key & UINT32_MAX),
                     .measure = measure});
  }
}

}  // namespace truestack
