// glibc's conditions have their futexes inside. musl's have a list of waiters, each on the stack of
// its thread and with a futex of its own.

#include "cpython/threads/gil_futexes.h"

namespace truestack {
namespace {

// From the GIL's `locked`: its `cond`, and after that and a mutex, its `switch_cond`.
constexpr int64_t kCondition = 16;
constexpr int64_t kSwitchCondition = kCondition + 48 + 40;
// In musl's pthread_cond_t, and in its `struct waiter`.
constexpr int64_t kFirstWaiter = 8;
constexpr int64_t kNextWaiter = 8;
constexpr int64_t kWaitersFutex = 20;

constexpr size_t kMostWaiters = 1024;

}  // namespace

bool GilFutexes::includes(Address gil, Address futex) {
  if (Range{gil, static_cast<size_t>(layout_.gil_size)}.contains(futex)) return true;
  const Address waiter = futex + -kWaitersFutex;
  if (value_of(waiter) % kPointerSize != 0) return false;
  if (seen_queued_.contains(waiter)) return true;
  const Address locked = gil + layout_.gil_locked;
  if (!is_queued(locked + kCondition, waiter) && !is_queued(locked + kSwitchCondition, waiter))
    return false;
  if (seen_queued_.size() > kMostWaiters) seen_queued_.clear();
  seen_queued_.insert(waiter);
  return true;
}

bool GilFutexes::is_queued(Address condition, Address waiter) {
  Address each = memory_.pointer(condition + kFirstWaiter);
  for (size_t i = 0; i < kMostWaiters && each != Address::Null && each != waiter; ++i)
    each = memory_.pointer(each + kNextWaiter);
  return each == waiter && waiter != Address::Null;
}

}  // namespace truestack
