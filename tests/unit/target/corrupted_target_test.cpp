#include <gtest/gtest.h>

#include <cstring>

#include "base/error.h"
#include "cpython/layout/layout.h"
#include "cpython/threads/gil_futexes.h"
#include "native/code/jit_objects.h"

namespace truestack {
namespace {

// A few words at the start of an endless, zeroed memory.
class Words final : public Memory {
 public:
  void read_all(std::span<Transfer> transfers) override {
    for (Transfer& each : transfers) {
      std::memset(each.to, 0, each.from.size);
      if (Range{Address::Null, sizeof words}.contains(each.from))
        std::memcpy(each.to, &words.at(value_of(each.from.start) / kPointerSize), each.from.size);
      bytes_read += each.from.size;
      each.done = true;
    }
  }

  std::array<int64_t, 512> words{};
  size_t bytes_read = 0;
};

TEST(GilFutexes, AreFoundInMuslsListOfWaitersEvenIfItIsARing) {
  Layout layout;
  layout.gil_locked = 16;
  layout.gil_size = 208;
  Words memory;
  const auto link = [&](size_t from, int64_t to) { memory.words.at(from / kPointerSize + 1) = to; };
  const Address gil{800};
  link(832, 2000);  // from the GIL's condition
  link(2000, 3000);
  link(3000, 2000);
  GilFutexes futexes(layout, memory);
  EXPECT_TRUE(futexes.includes(gil, Address{872}));  // as under glibc
  EXPECT_TRUE(futexes.includes(gil, Address{3020}));
  EXPECT_FALSE(futexes.includes(gil, Address{3520}));
  link(832, 0);
  EXPECT_TRUE(futexes.includes(gil, Address{3020}));
  EXPECT_FALSE(futexes.includes(gil, Address{2020}));
}

// Whatever one entry of the table says, what is taken for the size of a copy stays small.
TEST(PublishedOffsets, AreRefusedUnlessTheyMakeSense) {
  constexpr PythonVersion kVersion{0x030F00F0};
  size_t refused = 0;
  size_t accepted = 0;
  for (size_t entry = 0; entry < 128; ++entry) {
    for (const int64_t offset : {int64_t{-8}, int64_t{0}, int64_t{1024}, int64_t{15'000'000}}) {
      Words memory;
      memory.words.fill(256);
      memory.words.at(entry) = offset;
      try {
        const Layout layout = make_layout(kVersion, memory, Address::Null).value();
        for (const int32_t each :
             {layout.thread_serial, layout.code_version, layout.object_size, layout.object_body,
              layout.int_digits, layout.set_table, layout.generator_frame}) {
          ASSERT_GE(each, 0) << entry;
          ASSERT_LT(each, 4096) << entry;
        }
        ASSERT_LE(std::max({layout.thread_size, layout.frame_size, layout.code_size}), TS_ABSENT);
        ++accepted;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 100);
  EXPECT_GT(accepted, 100);
}

TEST(JitObjects, AreCopiedOnlyIfTheyStartAsElfFilesDo) {
  Words memory;
  // A descriptor at word 1, and at word 4 a list of one entry that leads back to itself.
  memory.words = {0, 1, 32, 32, 32, 0, 0x10000, 60'000'000};
  CodeLibrary library;
  JitObjects objects(library, memory);
  objects.add_descriptor(Address{kPointerSize});
  objects.catch_up();
  EXPECT_EQ(objects.find(Address{0x10000}), nullptr);
  EXPECT_LT(memory.bytes_read, 1000);
}

}  // namespace
}  // namespace truestack
