#include "os/memory/snapshot.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace truestack {
namespace {

constexpr size_t kBlockBytes = 33 * 1024;  // two of CPython's frame chunks, with room to align
constexpr size_t kCacheLineBytes = 64;
constexpr size_t kKeptBytes = 4 * 1024 * 1024;

// Less than a page, so a merged range touches no page that its parts don't.
constexpr uint64_t kMergeGap = 2048;

}  // namespace

void Snapshot::clear() {
  pieces_.clear();
  fetched_ = last_hit_ = block_ = used_ = 0;
  // One very deep stack must not hold its memory for the rest of the recording.
  size_t kept = 0;
  std::erase_if(blocks_, [&](const auto& block) { return (kept += block.size()) > kKeptBytes; });
}

char* Snapshot::allocate(size_t size) {
  for (; block_ < blocks_.size() && used_ + size > blocks_[block_].size(); ++block_) used_ = 0;
  if (block_ == blocks_.size()) blocks_.emplace_back(std::max(size, kBlockBytes));
  return blocks_[block_].data() + std::exchange(used_, used_ + size);
}

// The kernel copies faster between places that are aligned alike.
void Snapshot::plan(Range range) {
  char* space = allocate(range.size + kCacheLineBytes);
  pieces_.push_back(
      {range, space + (range.start - std::bit_cast<Address>(space)) % kCacheLineBytes});
}

void Snapshot::plan_merged(std::vector<Range>& ranges) {
  std::ranges::sort(ranges, {}, &Range::start);
  for (size_t i = 0; i < ranges.size();) {
    Range merged = ranges[i];
    for (++i; i < ranges.size() && ranges[i].start - merged.start <= merged.size + kMergeGap; ++i) {
      merged.size = std::max(merged.size, ranges[i].start - merged.start + ranges[i].size);
    }
    plan(merged);
  }
}

void Snapshot::fetch(Memory& memory, std::span<Snapshot* const> snapshots) {
  std::vector<Transfer>& batch = snapshots.front()->batch_;
  batch.clear();
  for (const Snapshot* each : snapshots) {
    batch.insert(batch.end(), each->pieces_.begin() + static_cast<ptrdiff_t>(each->fetched_),
                 each->pieces_.end());
  }
  memory.read_all(batch);
  auto result = batch.begin();
  for (Snapshot* each : snapshots) {
    while (each->fetched_ < each->pieces_.size()) each->pieces_[each->fetched_++] = *result++;
  }
}

View Snapshot::find(Range range) const {
  // Walks go through neighbouring pieces, so the search starts where the last one ended.
  const auto holds = [&](const Transfer& each) { return each.from.contains(range) && each.done; };
  const auto last = pieces_.begin() + static_cast<ptrdiff_t>(last_hit_);
  auto piece = std::ranges::find_if(last, pieces_.end(), holds);
  if (piece == pieces_.end()) {
    piece = std::ranges::find_if(pieces_.begin(), last, holds);
    if (piece == last) return {};
  }
  last_hit_ = static_cast<size_t>(piece - pieces_.begin());
  return {static_cast<const char*>(piece->to) + (range.start - piece->from.start), range.size};
}

View Snapshot::load(Memory& memory, Range range) {
  if (const View known = find(range)) return known;
  plan(range);
  fetch(memory);
  last_hit_ = pieces_.size() - 1;
  return find(range);
}

}  // namespace truestack
