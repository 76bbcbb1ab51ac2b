#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace truestack {

constexpr int64_t kMicrosecond = 1'000;
constexpr int64_t kMillisecond = 1'000'000;
constexpr int64_t kSecond = 1'000'000'000;

// "4" (seconds), "500ms", "2m", as nanoseconds. Throws Error.
int64_t parse_duration(std::string_view text);

// "1000", "10khz", as the nanoseconds between two ticks. Throws Error.
int64_t parse_rate_as_period(std::string_view text);

// "500MB", "2GiB", as bytes. Throws Error.
uint64_t parse_size(std::string_view text);

std::string format_duration(double nanoseconds);  // "1.25 s"
std::string format_rate(double hertz);            // "998 Hz"
std::string format_bytes(double bytes);           // "12.5 MB"
std::string format_count(uint64_t count);         // "12,345"

// "1 thread", "2 threads".
std::string format_count(uint64_t count, std::string_view one, std::string_view several);

}  // namespace truestack
