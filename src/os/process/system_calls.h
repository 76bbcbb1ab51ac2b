#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace truestack {

struct BlockedCall {
  int64_t number = -1;
  std::array<uint64_t, 4> arguments{};
};

inline bool is_same_wait(const std::optional<BlockedCall>& a, const std::optional<BlockedCall>& b) {
  return a && b && a->number == b->number && a->arguments[0] == b->arguments[0];
}

enum class CallKind : uint8_t { Other, Lock, Sleep, Poll, Io, Child };

CallKind kind_of_call(int64_t number);
bool is_select(int64_t number);

// Whether EINTR from this call means that it did nothing, so that it may be made again.
bool can_repeat_after_eintr(int64_t number);

}  // namespace truestack
