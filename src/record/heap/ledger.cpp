#include "record/heap/ledger.h"

#include <algorithm>
#include <tuple>

namespace truestack {
namespace {

// A peak that is no record may be that of a range of time, or of a period.
constexpr uint64_t kPeakWorthKeeping = 1'000'000;

struct Posting {
  HeapChange change;
  const HeapOrigin* origin;

  // What goes is written first, so that the sum never passes through a height that it didn't have.
  auto key() const {
    return std::tuple(!change.takes_back(), origin, change.event, change.born_ns,
                      change.count == 0);
  }
};

}  // namespace

std::shared_ptr<Lot> HeapLedger::add(SharedOrigin origin, uint64_t bytes, bool is_estimate,
                                     int64_t time_ns) {
  const HeapEvent event = origin->is_from_books ? HeapEvent::Found : HeapEvent::Allocated;
  auto lot = std::make_shared<Lot>(Lot{std::move(origin), bytes, is_estimate});
  entries_.push_back({time_ns, lot, bytes, event});
  return lot;
}

void HeapLedger::take_back(const std::shared_ptr<Lot>& lot, uint64_t bytes, HeapEvent event,
                           int64_t time_ns) {
  lot->alive -= bytes;
  entries_.push_back({time_ns, lot, bytes, event});
}

void HeapLedger::touch(SharedOrigin origin, uint64_t bytes, int64_t time_ns) {
  entries_.push_back(
      {time_ns, std::make_shared<Lot>(Lot{std::move(origin)}), bytes, HeapEvent::Touched});
}

// The number of entries up to it, or 0 if the slot has none that must be kept.
size_t HeapLedger::end_of_peak() {
  uint64_t peak = alive_;
  size_t end = 0;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.lot->origin->is_from_books || entry.event == HeapEvent::Touched) continue;
    alive_ = entry.event == HeapEvent::Allocated ? alive_ + entry.bytes : alive_ - entry.bytes;
    if (alive_ <= peak) continue;
    peak = alive_;
    end = i + 1;
  }
  const bool is_record = peak > highest_;
  highest_ = std::max(highest_, peak);
  return peak - alive_ >= (is_record ? 1 : kPeakWorthKeeping) ? end : 0;
}

void HeapLedger::write_part(std::span<const Entry> entries) {
  const int64_t time_ns = written_ns_ = std::max(written_ns_, entries.back().time_ns);
  std::vector<Posting> postings;
  const auto post = [&](const Lot& lot, HeapEvent event, uint64_t bytes, int64_t born_ns) {
    if (bytes == 0) return;
    postings.push_back(
        {{time_ns, born_ns, bytes, lot.is_estimate ? 1U : 0U, {}, {}, event}, lot.origin.get()});
  };
  for (const auto& [when, lot, bytes, event] : entries) {
    if (event != HeapEvent::Freed && event != HeapEvent::Left) continue;
    if (lot->born_ns)
      post(*lot, event, bytes, *lot->born_ns);
    else
      lot->passed += bytes;
  }
  for (const auto& [when, lot, bytes, event] : entries) {
    if (event == HeapEvent::Freed || event == HeapEvent::Left) continue;
    lot->born_ns = time_ns;
    post(*lot, event, bytes - lot->passed, time_ns);
    if (event == HeapEvent::Allocated) post(*lot, HeapEvent::Passing, lot->passed, time_ns);
  }

  std::ranges::sort(postings, {}, &Posting::key);
  for (auto next = postings.begin(); next != postings.end();) {
    Posting sum = *next;
    for (++next; next != postings.end() && next->key() == sum.key(); ++next) {
      sum.change.bytes += next->change.bytes;
      sum.change.count += next->change.count;
    }
    writer_(sum.change, *sum.origin);
  }
}

// What is `Left` must have been alive, so it has a part of its own.
void HeapLedger::write(int64_t time_ns) {
  std::ranges::stable_sort(entries_, {}, &Entry::time_ns);
  const size_t peak = end_of_peak();
  const auto is_left = [&](size_t i) { return entries_[i].event == HeapEvent::Left; };
  for (size_t first = 0, end = 1; end <= entries_.size(); ++end) {
    if (end != entries_.size() && end != peak && is_left(end) == is_left(end - 1)) continue;
    write_part(std::span(entries_).subspan(first, end - first));
    first = end;
  }
  entries_.clear();
  ++slot_;
  written_ns_ = std::max(written_ns_, time_ns);
}

void Pile::grow(HeapLedger& ledger, SharedOrigin origin, uint64_t bytes, int64_t time_ns) {
  lots_.push_back(ledger.add(std::move(origin), bytes, false, time_ns));
  bytes_ += bytes;
}

void Pile::shrink(HeapLedger& ledger, uint64_t bytes, HeapEvent event, int64_t time_ns) {
  bytes_ -= bytes;
  while (bytes != 0) {
    const uint64_t taken = std::min(bytes, lots_.back()->alive);
    ledger.take_back(lots_.back(), taken, event, time_ns);
    if (lots_.back()->alive == 0) lots_.pop_back();
    bytes -= taken;
  }
}

}  // namespace truestack
