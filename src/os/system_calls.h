#pragma once

#include <cstdint>

namespace truestack {

enum class CallKind : uint8_t { Other, Lock, Sleep, Poll, Io, Child };

CallKind kind_of_call(int64_t number);
bool is_select(int64_t number);

// Whether a wake-up by a signal makes this call fail with EINTR even if no handler runs.
// See signal(7). Calls on sockets do so too, but only if the socket has a timeout.
bool fails_when_woken(int64_t number);

// Whether EINTR from this call means that it did nothing, so that it may be made again.
bool can_repeat_after_eintr(int64_t number);

}  // namespace truestack
