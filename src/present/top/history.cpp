#include "present/top/history.h"

#include <utility>

#include "base/quantity.h"

namespace truestack {

History::History(Profile& profile, int64_t window_ns, bool is_native)
    : profile_(profile), window_ns_(window_ns) {
  if (is_native) plumbing_.emplace(profile.stacks);
}

void History::add_sample(const Sample& sample) {
  if (sample.measure == profile_.info.shown) coverage_.add(sample);
  Sample shown = sample;
  if (plumbing_) shown.stack = plumbing_->fold(sample.stack);
  pending_->add_sample(shown);
}

void History::add_memory(const MemoryReading& reading) {
  memory_[profile_.processes[reading.process].pid] = reading;
}

void History::add_heap(const HeapChange& change) {
  HeapChange shown = change;
  if (plumbing_) shown.stack = plumbing_->fold(change.stack);
  ledger_.add(shown);
  for (const Mode mode : {Mode::Allocated, Mode::Growth}) {
    if (const auto sample = as_sample(shown, mode, {})) pending_bytes_[mode].add_sample(*sample);
  }
}

void History::flush() {
  constexpr int64_t kStaleMemoryNs = 2 * kSecond;
  for (const Tally::Row& row : pending_->rows()) whole_.add_sample(row);
  slices_.push_back({end_ns_, pending_->rows()});
  pending_ = std::make_unique<Tally>();
  for (const auto& [mode, tally] : std::exchange(pending_bytes_, {})) {
    for (const Tally::Row& row : tally.rows()) whole_bytes_[mode].add_sample(row);
    slices_.back().bytes[mode] = tally.rows();
  }
  end_ns_ = profile_.info.duration_ns.value_or(0);
  ++flushes_;
  while (slices_.size() > 1 && end_ns_ - slices_[1].start_ns >= window_ns_) slices_.pop_front();
  std::erase_if(memory_,
                [&](const auto& entry) { return entry.second.time_ns < end_ns_ - kStaleMemoryNs; });
}

Stretch History::recent() const {
  Stretch stretch{slices_.empty() ? 0 : end_ns_ - slices_.front().start_ns};
  for (const Slice& slice : slices_) {
    stretch.rows.insert(stretch.rows.end(), slice.rows.begin(), slice.rows.end());
    for (const auto& [mode, rows] : slice.bytes)
      stretch.bytes[mode].insert(stretch.bytes[mode].end(), rows.begin(), rows.end());
  }
  add_moments(stretch);
  return stretch;
}

Stretch History::whole() const {
  Stretch stretch{end_ns_, whole_.rows()};
  for (const auto& [mode, tally] : whole_bytes_) stretch.bytes[mode] = tally.rows();
  add_moments(stretch);
  return stretch;
}

// As a report would have them if the recording ended now.
void History::add_moments(Stretch& stretch) const {
  MomentLedger ended = ledger_;
  ended.conclude();
  for (const Mode mode : {Mode::Peak, Mode::Held}) {
    Tally alive;
    ended.weigh(mode, {}, alive);
    stretch.bytes[mode] = alive.rows();
    stretch.moments_ns[mode] = ended.time_of(mode);
  }
}

uint64_t History::resident_bytes() const {
  uint64_t bytes = 0;
  for (const auto& [pid, reading] : memory_) bytes += reading.resident_bytes;
  return bytes;
}

}  // namespace truestack
