#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <random>

#include "../../support/made_channel.h"
#include "agent/memory/countdown.h"
#include "base/quantity.h"
#include "record/heap/growth.h"
#include "record/heap/mapped_memory.h"

namespace truestack {
namespace {

using testing::ElementsAre;
using timer::Happening;

// Checks each change against the model's rules, as a reader would.
struct CheckedHeap {
  void take(const HeapChange& change, const HeapOrigin& origin) {
    EXPECT_GE(change.time_ns, latest_ns);
    latest_ns = change.time_ns;
    ++changes;
    totals[{&origin, change.event}] += change.bytes;
    uint64_t& born = by_birth[{&origin, change.born_ns}];
    if (change.adds_alive()) born += change.bytes, alive += change.bytes;
    if (change.takes_back()) {
      ASSERT_GE(born, change.bytes);
      born -= change.bytes, alive -= change.bytes;
    }
    peak = std::max(peak, alive);
  }

  uint64_t total(const SharedOrigin& origin, HeapEvent event) {
    return totals[{origin.get(), event}];
  }

  const SharedOrigin first = std::make_shared<HeapOrigin>();
  const SharedOrigin second = std::make_shared<HeapOrigin>();
  HeapLedger ledger{
      [this](const HeapChange& change, const HeapOrigin& origin) { take(change, origin); }};
  std::map<std::pair<const HeapOrigin*, HeapEvent>, uint64_t> totals;
  std::map<std::pair<const HeapOrigin*, int64_t>, uint64_t> by_birth;
  uint64_t alive = 0;
  uint64_t peak = 0;
  size_t changes = 0;
  int64_t latest_ns = 0;
};

TEST(HeapLedger, KeepsThePeakAndTheTotalsInFewChanges) {
  CheckedHeap heap;
  std::mt19937_64 random(heap.changes);
  std::vector<std::shared_ptr<Lot>> blocks;
  uint64_t alive = 0;
  uint64_t peak = 0;
  uint64_t allocated = 0;
  constexpr int64_t kSteps = 20'000;
  for (int64_t time = 1; time <= kSteps; ++time) {
    if (blocks.empty() || random() % 2 == 0) {
      const uint64_t bytes = 1 + random() % 1000;
      blocks.push_back(
          heap.ledger.add(time % 3 == 0 ? heap.first : heap.second, bytes, true, time));
      allocated += bytes;
      peak = std::max(peak, alive += bytes);
    } else {
      alive -= blocks.back()->alive;
      heap.ledger.take_back(blocks.back(), blocks.back()->alive, HeapEvent::Freed, time);
      blocks.pop_back();
    }
    if (time % 500 == 0) heap.ledger.write(time);
  }
  EXPECT_EQ(heap.peak, peak);
  EXPECT_EQ(heap.alive, alive);
  for (const SharedOrigin& origin : {heap.first, heap.second})
    allocated -= heap.total(origin, HeapEvent::Allocated) + heap.total(origin, HeapEvent::Passing);
  EXPECT_EQ(allocated, 0U);
  EXPECT_LT(heap.changes, kSteps / 20);
}

TEST(HeapLedger, ShowsWhatIsLeftHoweverYoung) {
  CheckedHeap heap;
  heap.ledger.take_back(heap.ledger.add(heap.first, 5, false, 1), 5, HeapEvent::Left, 1);
  heap.ledger.add(heap.second, 9, false, 2);
  heap.ledger.write(3);
  EXPECT_EQ(heap.total(heap.first, HeapEvent::Left), 5U);
}

// The frames of each change, after its number.
std::vector<std::string> drain_heap(AgentChannel& channel) {
  UnreadableMemory memory;
  std::vector<std::string> seen;
  channel.drain_changes(
      make_layout({0x030D01F0}), memory, [&](const timer::Change& change, const Reading& reading) {
        seen.push_back(fmt::format("{}:{}", change.sequence, reading.stacks.size()));
      });
  return seen;
}

TEST(AgentChannel, HoldsAChangeBackUntilAllBeforeItMustHaveCome) {
  MadeChannel made(true);
  AgentChannel channel(made.bytes(), made.shape());
  made.write(0, MadeChannel::code());
  made.write(0, MadeChannel::event(9));
  made.write(1, MadeChannel::change({.what = Happening::Freed, .sequence = 1}));
  made.header().sequence = 1;
  EXPECT_THAT(drain_heap(channel), ElementsAre());

  made.write(0, MadeChannel::change({.tid = 5, .time_ns = 9, .size = 1}));
  made.write(0, MadeChannel::change({.what = Happening::Freed, .slot = UINT32_MAX}));
  made.header().sequence = 2;
  EXPECT_THAT(drain_heap(channel), ElementsAre("0:1", "1:0"));
  EXPECT_THAT(drain_heap(channel), ElementsAre());
}

TEST(MappedMemory, CountsResidentPagesForWhoeverWasAtWork) {
  constexpr size_t kMebibyte = 1024 * 1024;
  constexpr size_t kSize = 64 * kMebibyte;
  for (const bool is_old_kernel : {false, true}) {
    auto* start = static_cast<char*>(
        mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    madvise(start, kSize, MADV_NOHUGEPAGE);
    const Address address{reinterpret_cast<uint64_t>(start)};
    CheckedHeap heap;
    MappedMemory mappings(heap.ledger);
    Residence residence(getpid());
    if (is_old_kernel) residence.read_each_page();
    const auto look = [&](const SharedOrigin& at_work) {
      mappings.take(mappings.survey(residence), at_work, 0);
      heap.ledger.write(0);
      return heap.alive;
    };
    mappings.map({address, kSize}, false, 0);
    EXPECT_EQ(look(heap.first), 0U);
    std::fill_n(start, 3 * kMebibyte, 1);
    EXPECT_EQ(look(heap.first), 3 * kMebibyte);
    for (size_t at = kSize / 2; at < kSize; at += 2 * system_page_bytes()) start[at] = 1;
    EXPECT_EQ(look(heap.second), 19 * kMebibyte);
    madvise(start, kMebibyte, MADV_DONTNEED);
    EXPECT_EQ(look(heap.second), 18 * kMebibyte);
    EXPECT_EQ(heap.total(heap.first, HeapEvent::Freed), kMebibyte);
    mappings.unmap({address + kSize / 2, kSize / 2}, 0);
    EXPECT_EQ(look(heap.second), 2 * kMebibyte);
    munmap(start, kSize);
  }
}

TEST(Growth, GoesToNewBlocksThatLiveAndThenToTheLineAtWork) {
  CheckedHeap heap;
  Growth growth(heap.ledger);
  const auto passing = heap.ledger.add(heap.second, 9'000'000, false, 0);
  growth.note_block(passing, 0);
  heap.ledger.take_back(passing, passing->alive, HeapEvent::Freed, 0);
  growth.note_block(heap.ledger.add(heap.first, 5'000'000, false, 0), 0);
  growth.add(7'000'000, heap.second, kMillisecond);
  heap.ledger.write(kMillisecond);
  EXPECT_EQ(heap.total(heap.first, HeapEvent::Touched), 5'000'000U);
  EXPECT_EQ(heap.total(heap.second, HeapEvent::Touched), 2'000'000U);
}

TEST(Countdown, DrawsGapsFromTheExponentialDistribution) {
  constexpr uint64_t kMean = 50'000;
  constexpr int kDraws = 200'000;
  uint64_t random = 0;
  double sum = 0;
  int short_ones = 0;
  int long_ones = 0;
  for (int i = 0; i < kDraws; ++i) {
    const uint64_t gap = memory::draw_gap(kMean, random);
    sum += static_cast<double>(gap);
    short_ones += gap < kMean / 10 ? 1 : 0;
    long_ones += gap >= 3 * kMean ? 1 : 0;
  }
  EXPECT_NEAR(sum / kDraws / kMean, 1, 0.01);
  EXPECT_NEAR(1.0 * short_ones / kDraws, -std::expm1(-0.1), 0.003);
  EXPECT_NEAR(1.0 * long_ones / kDraws, std::exp(-3), 0.003);
}

}  // namespace
}  // namespace truestack
