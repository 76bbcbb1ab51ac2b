#include "dump/waits/deadlocks.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace truestack {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

DumpThread waits(int64_t tid, int64_t holder, bool is_certain = true,
                 std::optional<bool> is_timed = false) {
  return {.tid = tid,
          .wait = Wait{.is_timed = is_timed,
                       .holder = Holder{.tid = holder, .is_certain = is_certain}}};
}

TEST(Deadlocks, ACycleIsInWaitingOrderWithThoseBehindItApart) {
  const std::vector threads{waits(1, 2, false), waits(2, 5), waits(3, 5),       waits(4, 3),
                            waits(5, 4),        waits(6, 1), waits(7, 7, false)};
  const std::vector<Deadlock> found = find_deadlocks(threads);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_THAT(found[0].threads, ElementsAre(3, 5, 4));
  EXPECT_THAT(found[0].behind, ElementsAre(1, 2, 6));
  EXPECT_TRUE(found[0].is_certain);
  EXPECT_THAT(found[1].threads, ElementsAre(7));
  EXPECT_FALSE(found[1].is_certain);
}

TEST(Deadlocks, AWaitThatIsOrMayBeTimedBreaksACycle) {
  EXPECT_THAT(find_deadlocks(std::vector{waits(1, 2), waits(2, 1, true, true)}), IsEmpty());
  EXPECT_THAT(find_deadlocks(std::vector{waits(1, 2), waits(2, 1, true, std::nullopt)}), IsEmpty());
}

TEST(Deadlocks, AQueueBehindAFreeOrMissingThreadIsNone) {
  const std::vector threads{waits(1, 2), waits(2, 3), DumpThread{.tid = 3}, waits(4, 2),
                            waits(5, 0)};
  EXPECT_THAT(find_deadlocks(threads), IsEmpty());
}

}  // namespace
}  // namespace truestack
