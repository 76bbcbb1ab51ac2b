#pragma once

#include <cstdint>

namespace truestack {

// Hashes integers and enums. All bits of the result are well mixed, so tables may mask it.
template <typename... Values>
constexpr uint64_t hash_values(Values... values) {
  uint64_t hash = 0;
  ((hash = (hash ^ static_cast<uint64_t>(values)) * 0x9E3779B97F4A7C15ULL, hash ^= hash >> 32U),
   ...);
  return hash;
}

}  // namespace truestack
