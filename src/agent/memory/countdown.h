#pragma once

// Which blocks are sampled. Each thread counts down a gap of bytes that is drawn from an
// exponential distribution, so a block's chance depends on its size alone, and never on what came
// before.

#include <cstddef>
#include <cstdint>

#include "cpython/walk/types.h"

namespace truestack::memory {

// It is ready when it is all zeros.
struct OwnThread {
  uint64_t left;    // until the next look, which comes before any block could be exact
  uint64_t beyond;  // the rest of the gap
  uint64_t random;
  uint32_t looks;
  uint32_t session;  // that the gap and all that follows belong to
  int tid;
  ts_bindings bindings;
};

// Any other model calls the dynamic linker. glibc's may allocate then. musl's never does, and
// refuses this model to dlopen.
#ifdef __GLIBC__
[[gnu::tls_model("initial-exec")]]
#endif
inline constinit thread_local OwnThread own_thread{};

// All that most allocations cost. When it is true, call `is_due` next.
[[gnu::always_inline]] inline bool runs_out(size_t size) {
  return __builtin_expect(
             static_cast<long>(__builtin_sub_overflow(own_thread.left, size, &own_thread.left)),
             0) != 0;
}

// While this lives, nothing that the thread allocates is counted.
class Uncounted {
 public:
  Uncounted() { own_thread.left = kEndless; }
  Uncounted(const Uncounted&) = delete;
  Uncounted& operator=(const Uncounted&) = delete;
  ~Uncounted() { own_thread.left = left_; }

  static bool is_on() { return own_thread.left - kEndless / 2 <= kEndless / 2; }

 private:
  static constexpr uint64_t kEndless = uint64_t{1} << 62U;

  uint64_t left_ = own_thread.left;
};

// The mean times -ln(u), or 0 if the mean is 1, for every allocation. It is done in integers, which
// raise no flag and no trap of the program's.
inline uint64_t draw_gap(uint64_t mean_bytes, uint64_t& random) {
  constexpr uint32_t kFractionBits = 24;
  constexpr uint64_t kLn2 = 11'629'080;  // with such a fraction
  if (mean_bytes <= 1) return 0;
  random += 0x9E3779B97F4A7C15;
  const uint64_t uniform = ts_mix(ts_mix(ts_mix(0, random), 0), 0) | 1U;
  const auto zeros = static_cast<uint64_t>(__builtin_clzll(uniform));
  // Squaring a number from 1 to 2 shifts the next bit of its logarithm out.
  uint64_t mantissa = uniform << zeros >> 32U;
  uint64_t fraction = 0;
  for (uint32_t bit = 0; bit < kFractionBits; ++bit) {
    mantissa = mantissa * mantissa >> 31U;
    const uint64_t carry = mantissa >> 32U;
    fraction = fraction << 1U | carry;
    mantissa >>= carry;
  }
  const uint64_t natural = (((zeros + 1) << kFractionBits) - fraction) * kLn2 >> kFractionBits;
  return natural * mean_bytes >> kFractionBits;
}

}  // namespace truestack::memory
