#include "record/books/shortfall.h"

#include <gmock/gmock.h>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;

TEST(Shortfall, ALateSampleExplainsTheNewestTimeAndTheOldestIsTakenFirst) {
  Shortfall shortfall;
  shortfall.add({0, 100, 40});
  shortfall.add({100, 200, 60});
  shortfall.add({200, 300, 30});
  shortfall.offset(50);
  EXPECT_EQ(shortfall.owed_ns(100), 40);
  EXPECT_THAT(shortfall.take(50), ElementsAre(FieldsAre(0, 100, 40), FieldsAre(100, 125, 10)));
  EXPECT_THAT(shortfall.take(99), ElementsAre(FieldsAre(125, 200, 30)));
}

TEST(Shortfall, ASurplusOffsetsLaterTime) {
  Shortfall shortfall;
  shortfall.add({0, 100, -3});
  for (const int64_t from : {100, 200, 300}) shortfall.add({from, from + 100, 1});
  EXPECT_EQ(shortfall.owed_ns(), 0);
  EXPECT_EQ(shortfall.surplus_ns(), 0);
  shortfall.add({400, 500, 1});
  EXPECT_EQ(shortfall.owed_ns(), 1);
}

TEST(Shortfall, OldSpansAreJoinedWithoutLoss) {
  Shortfall shortfall;
  for (int64_t from = 0; from < 10'000; ++from) shortfall.add({from, from + 1, 2});
  EXPECT_EQ(shortfall.owed_ns(), 20'000);
  const std::vector<CpuSpan> spans = shortfall.take(20'000);
  EXPECT_LT(spans.size(), 1'000);
  EXPECT_EQ(spans.front().from_ns, 0);
}

}  // namespace
}  // namespace truestack
