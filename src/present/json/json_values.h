#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

namespace truestack {

// What is not known is null in JSON.

template <typename T>
std::optional<T> unless(std::type_identity_t<T> unknown, T value) {
  return value == unknown ? std::nullopt : std::optional(value);
}

inline std::optional<std::string_view> known(std::string_view text) { return unless({}, text); }

}  // namespace truestack
