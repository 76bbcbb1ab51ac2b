#pragma once

// Divides a message from our own encoder into export requests. Each sample is in exactly one.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// A whole message with one profile. A backend stores the profiles of a request one by one, so after
// it has refused a request with several, nobody knows which to send again.
struct OtlpPart {
  std::string message;
  uint64_t samples = 0;
};

// Parts that fit the limits that backends have by default.
std::vector<OtlpPart> split_otlp(std::string_view message);

// The two halves of a part's message, or nothing if it can't be divided.
std::vector<OtlpPart> halve_otlp(std::string_view message);

}  // namespace truestack
