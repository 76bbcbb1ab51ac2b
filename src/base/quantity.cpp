#include "base/quantity.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace truestack {
namespace {

struct Unit {
  std::string_view suffix;
  double size;
};

std::optional<double> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  std::string suffix = lower_case({rest, text.end()});
  std::erase(suffix, ' ');
  const auto* unit = std::ranges::find(units, suffix, &Unit::suffix);
  if (unit == units.end()) return std::nullopt;
  return number * unit->size;
}

// Three significant digits, in the largest of the ascending `units` that fits.
std::string format_quantity(double value, std::initializer_list<Unit> units) {
  Unit best = *units.begin();
  for (const Unit& unit : units) {
    if (std::abs(value) >= unit.size * 0.9995) best = unit;
  }
  const double number = value / best.size;
  if (std::abs(number) >= 999.5) return fmt::format("{:.0f} {}", number, best.suffix);
  return fmt::format("{:.3g} {}", number, best.suffix);
}

}  // namespace

int64_t parse_duration(std::string_view text) {
  constexpr double kLongest = 4e18;
  const auto nanoseconds = parse_quantity(
      text,
      {{"", 1e9}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"min", 6e10}, {"h", 36e11}});
  if (!nanoseconds || *nanoseconds < 0 || *nanoseconds > kLongest) {
    throw Error(
        fmt::format("'{}' is not a duration. Write one as 4 (seconds), 500ms, 2m or 1h.", text));
  }
  return std::llround(*nanoseconds);
}

int64_t parse_rate_as_period(std::string_view text) {
  const auto hertz =
      parse_quantity(text, {{"", 1}, {"hz", 1}, {"k", 1e3}, {"khz", 1e3}, {"mhz", 1e6}});
  if (!hertz || *hertz < 0.01 || *hertz > 1e6) {
    throw Error(fmt::format(
        "'{}' is not a rate from 0.01 Hz to 1000 kHz. Write one as 1000 (per second) or 10khz.",
        text));
  }
  return std::llround(1e9 / *hertz);
}

uint64_t parse_size(std::string_view text) {
  const auto bytes = parse_quantity(text, {{"", 1},
                                           {"b", 1},
                                           {"k", 1e3},
                                           {"kb", 1e3},
                                           {"m", 1e6},
                                           {"mb", 1e6},
                                           {"g", 1e9},
                                           {"gb", 1e9},
                                           {"tb", 1e12},
                                           {"kib", 0x1p10},
                                           {"mib", 0x1p20},
                                           {"gib", 0x1p30}});
  if (!bytes || *bytes < 1 || *bytes > 1e18)
    throw Error(fmt::format("'{}' is not a size. Write one as 500MB or 2GB.", text));
  return static_cast<uint64_t>(*bytes);
}

std::string format_duration(double nanoseconds) {
  if (nanoseconds == 0) return "0 s";
  return format_quantity(nanoseconds, {{"ns", 1}, {"µs", 1e3}, {"ms", 1e6}, {"s", 1e9}});
}

std::string format_rate(double hertz) { return format_quantity(hertz, {{"Hz", 1}, {"kHz", 1e3}}); }

std::string format_bytes(double bytes) {
  return format_quantity(bytes, {{"B", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}});
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_count(uint64_t count, std::string_view one, std::string_view several) {
  return fmt::format("{} {}", format_count(count), count == 1 ? one : several);
}

}  // namespace truestack
