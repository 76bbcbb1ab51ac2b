#include "os/memory/snapshot.h"

#include <algorithm>
#include <utility>

namespace truestack {
namespace {

constexpr size_t kBlockBytes = 32 * 1024;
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

void Snapshot::plan(Range range) { pieces_.push_back({range, allocate(range.size)}); }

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
  for (size_t step = 0, i = last_hit_; step < pieces_.size();
       ++step, i = i + 1 < pieces_.size() ? i + 1 : 0) {
    const Transfer& piece = pieces_[i];
    if (!piece.done || !piece.from.contains(range)) continue;
    last_hit_ = i;
    return {static_cast<const char*>(piece.to) + (range.start - piece.from.start), range.size};
  }
  return {};
}

View Snapshot::load(Memory& memory, Range range) {
  if (const View known = find(range)) return known;
  plan(range);
  fetch(memory);
  last_hit_ = pieces_.size() - 1;
  return find(range);
}

}  // namespace truestack
