#include "record/heap/growth.h"

#include <algorithm>

#include "base/quantity.h"

namespace truestack {
namespace {

constexpr int64_t kNewForNs = 15 * kMillisecond;
constexpr int64_t kLongestWaitForBlockNs = 50 * kMillisecond;
constexpr uint64_t kMostWaitingBytes = 500'000;
// Samples are noisy, and an allocator needs more than it hands out.
constexpr uint64_t kMostPagesPerByte = 2;

}  // namespace

void Growth::note_block(const std::shared_ptr<Lot>& lot, int64_t time_ns) {
  blocks_.push_back({lot, lot->alive, time_ns + kNewForNs});
}

void Growth::share_among_blocks(int64_t time_ns) {
  uint64_t untouched = 0;
  for (const NewBlock& block : blocks_) untouched += block.untouched;
  if (untouched == 0 || waiting_ == 0) return;
  const bool has_estimates =
      std::ranges::any_of(blocks_, [](const NewBlock& block) { return block.lot->is_estimate; });
  uint64_t shared = has_estimates && waiting_ <= kMostPagesPerByte * untouched
                        ? waiting_
                        : std::min(waiting_, untouched);
  waiting_ -= shared;
  for (NewBlock& block : blocks_) {
    const double part = static_cast<double>(block.untouched) / static_cast<double>(untouched);
    const uint64_t bytes =
        std::min(shared, static_cast<uint64_t>(part * static_cast<double>(shared)));
    if (bytes != 0) ledger_.touch(block.lot->origin, bytes, time_ns);
    shared -= bytes;
    untouched -= block.untouched;
    block.untouched -= std::min(block.untouched, bytes);
  }
}

// A large block takes long to fill, and stays new while its own line is at work.
void Growth::add(uint64_t bytes, const SharedOrigin& at_work, int64_t time_ns, bool is_last) {
  std::erase_if(
      blocks_, [](const NewBlock& block) { return block.lot->alive == 0 || block.untouched == 0; });
  if (waiting_ == 0) waiting_since_ns_ = time_ns;
  waiting_ += bytes;
  share_among_blocks(time_ns);
  for (NewBlock& block : blocks_) {
    if (bytes != 0 && block.untouched > kMostWaitingBytes &&
        block.lot->origin->python_stack == at_work->python_stack)
      block.new_until_ns = std::max(block.new_until_ns, time_ns + 1);
  }
  std::erase_if(blocks_, [&](const NewBlock& block) { return block.new_until_ns <= time_ns; });
  const bool may_wait = !is_last && waiting_ <= kMostWaitingBytes &&
                        time_ns - waiting_since_ns_ < kLongestWaitForBlockNs;
  if (waiting_ != 0 && !may_wait) ledger_.touch(at_work, std::exchange(waiting_, 0), time_ns);
}

}  // namespace truestack
