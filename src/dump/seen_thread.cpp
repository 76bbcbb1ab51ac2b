#include "dump/seen_thread.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>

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

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('.') + 1); }

std::string_view method_of(const Stacks& stacks, const FramePlace& place) {
  return last_part(stacks[stacks[stacks[place.id].function].name]);
}

bool is_in(const Stacks& stacks, const FramePlace& place, std::string_view file_end) {
  const std::string& file = stacks[stacks[stacks[place.id].function].file];
  return file == file_end || file.ends_with("/" + std::string(file_end));
}

}  // namespace truestack
