#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <random>

#include "base/error.h"
#include "cpython/python_process.h"
#include "engines/ticker.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

TEST(Ticker, TicksOncePerSlotAtEvenlySpreadMoments) {
  constexpr int64_t kPeriod = kMillisecond;
  Ticker ticker(kPeriod, 0, 1);
  std::array<int, 4> by_quarter{};
  for (int64_t slot = 1; slot <= 4000; ++slot) {
    const Tick tick = ticker.take(ticker.deadline_ns());
    ASSERT_EQ(tick.index, slot);
    ASSERT_EQ(tick.missed, 0);
    ASSERT_EQ(tick.time_ns / kPeriod, slot);
    ++by_quarter.at(static_cast<size_t>(tick.time_ns % kPeriod * 4 / kPeriod));
  }
  for (const int count : by_quarter) EXPECT_NEAR(count, 1000, 100);
}

TEST(Ticker, CountsWhatALateSamplerMissedAndDoesNotCatchUp) {
  Ticker ticker(kMillisecond, 0, 1);
  const Tick tick = ticker.take(10 * kMillisecond + 5);
  EXPECT_EQ(tick.index, 10);
  EXPECT_EQ(tick.missed, 9);
  EXPECT_GE(ticker.deadline_ns(), 11 * kMillisecond);
}

TEST(ProcessMemory, ABadRangeDoesNotSpoilItsNeighbours) {
  const uint64_t first = 1;
  const uint64_t last = 2;
  const auto range_of = [](const uint64_t& value) {
    return Range{std::bit_cast<Address>(&value), sizeof value};
  };
  ProcessMemory memory(getpid());
  Snapshot snapshot;
  for (const Range range :
       {Range{Address{8}, 8}, range_of(first), Range{Address{~0ULL - 3}, 8}, range_of(last)})
    snapshot.plan(range);
  snapshot.fetch(memory);
  EXPECT_FALSE(snapshot.find({Address{8}, 8}));
  EXPECT_EQ(snapshot.find(range_of(first)).get<uint64_t>(0), 1);
  EXPECT_EQ(snapshot.find(range_of(last)).get<uint64_t>(0), 2);
  EXPECT_EQ(snapshot.find(range_of(last)).get<uint64_t>(1), 0);
}

TEST(Proc, FindsAFieldByItsWholeKey) {
  const std::string_view status =
      "Name:\tx Pid: 9\nTracerPid:\t7\nPid:\t12\nnonvoluntary:\t3\nvoluntary:\t4\n";
  EXPECT_EQ(status_number(status, "Pid"), 12);
  EXPECT_EQ(status_number(status, "voluntary"), 4);
  EXPECT_EQ(status_field(status, "Missing"), "");
}

TEST(Proc, QuotesArgumentsForAShell) {
  EXPECT_EQ(join_command(std::vector<std::string>{"python", "-c", "print('a b')", ""}),
            R"sh(python -c 'print('\''a b'\'')' '')sh");
}

TEST(Version, IsFoundInTheBannerAlone) {
  const auto text_of = [](std::string_view data) {
    return find_version_banner(data).value_or(PythonVersion{}).text();
  };
  EXPECT_EQ(text_of("3.8.20 | packaged by conda-forge | (default, Sep 30 2024) \n[GCC 13.3.0]"),
            "3.8.20");
  EXPECT_EQ(text_of("zlib 1.2.13\n3.10.0rc2+ (heads/3.10, Sep 7 2021) [Clang]"), "3.10.0rc2");
  EXPECT_FALSE(find_version_banner("SQLite 3.45.1"));
  EXPECT_FALSE(find_version_banner("13.2.0 (Ubuntu) [x]"));
}

TEST(Version, EarlyAndUnknownOnesAreRefused) {
  for (const uint32_t hex : {0x020712F0U, 0x030711F0U, 0x030F00B1U, 0x031000F0U})
    EXPECT_THROW(make_layout({hex}), Error) << hex;
  EXPECT_THROW(make_layout({0x030C00F0, true}), Error);
  EXPECT_NO_THROW(make_layout({0x030F00C1}));
}

// Memory in which nearly every word points at another, so that chains loop and lengths are absurd.
class HostileMemory final : public Memory {
 public:
  static constexpr Address kStart{0x10000};

  explicit HostileMemory(uint64_t seed) : random_(seed) {
    for (uint64_t& word : words_) word = random_word();
  }

  void set(Address address, Address value) {
    words_.at((address - kStart) / sizeof(uint64_t)) = value_of(value);
  }
  Address random_address() { return kStart + random_() % (words_.size() / 2) * sizeof(uint64_t); }

  void read_all(std::span<Transfer> transfers) override {
    for (Transfer& transfer : transfers) {
      transfer.done = Range{kStart, sizeof words_}.contains(transfer.from);
      if (transfer.done)
        std::memcpy(transfer.to,
                    std::as_bytes(std::span(words_)).data() + (transfer.from.start - kStart),
                    transfer.from.size);
    }
  }

 private:
  uint64_t random_word() {
    const uint64_t kind = random_() % 8;
    if (kind < 4) return value_of(random_address());
    if (kind < 7) return kind == 4 ? 0 : random_() % 300;
    return random_();
  }

  std::mt19937_64 random_;
  std::array<uint64_t, 2048> words_{};
};

TEST(Walkers, StayWithinBoundsInHostileMemory) {
  size_t walks = 0;
  for (uint32_t seed = 0; seed < 1600; ++seed) {
    const PythonVersion version{0x030000F0U | (8 + seed % 8) << 16U};
    const Layout layout = make_layout(version);
    HostileMemory memory(seed);
    const PythonThread thread{
        memory.random_address(),
        1,
        Address{2},
        3,
        {memory.random_address(), 0, memory.random_address(), memory.random_address()}};
    memory.set(thread.address + layout.thread_interpreter, thread.interpreter.address);
    memory.set(thread.address + layout.thread_serial, Address{1});
    memory.set(thread.address + layout.thread_pthread, Address{2});
    if (layout.thread_chunk != kAbsent && seed % 3 == 0)
      memory.set(thread.address + layout.thread_chunk, Address::Null);

    PythonProcess python({HostileMemory::kStart, version, layout, ""}, memory);
    python.threads().refresh({3});
    python.name_of(thread);
    Footprint footprint;
    ThreadStack stack;
    for (const auto read : {&PythonProcess::read_still, &PythonProcess::read_running}) {
      python.begin_sample();
      (python.*read)(thread, footprint, stack);
      walks += stack.is_gone ? 0 : 1;
      ASSERT_TRUE(std::ranges::none_of(stack.frames, &PythonFrame::is_visible))
          << "there is no code object to name";
    }
  }
  EXPECT_GT(walks, 3000);
}

TEST(LineTable, AnyBytesGiveAscendingLocations) {
  for (uint32_t seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::string table(random() % 64, '\0');
    for (char& byte : table) byte = static_cast<char>(random());
    const auto locations =
        decode_line_table(static_cast<LineTableFormat>(seed % 3), table, INT32_MAX);
    ASSERT_EQ(locations.front().first_unit, 0);
    ASSERT_TRUE(std::ranges::is_sorted(locations, {}, &Location::first_unit));
  }
}

}  // namespace
}  // namespace truestack
