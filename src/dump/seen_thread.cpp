#include "dump/seen_thread.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

#include "base/find_last.h"

namespace truestack {

Address awaited_futex(const std::optional<BlockedCall>& call) {
  if (!call || call->number != SYS_futex) return Address::Null;
  const int command = static_cast<int>(call->arguments[1]) & FUTEX_CMD_MASK;
  const bool waits =
      command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI;
  return waits ? Address{call->arguments[0]} : Address::Null;
}

bool sleeps_on_gil(PythonProcess& python, const SeenThread& thread) {
  const Address futex = awaited_futex(thread.call);
  return futex != Address::Null &&
         std::ranges::any_of(thread.states, [&](const PythonThread& state) {
           return python.is_part_of_gil(state, futex);
         });
}

const FramePlace* find_call(const Stacks& stacks, const SeenStack& stack, std::string_view file_end,
                            std::string_view method) {
  return find_last(stack.places, [&](const FramePlace& each) {
    return is_in(stacks, each.id, file_end) && method_of(stacks, each.id) == method;
  });
}

}  // namespace truestack
