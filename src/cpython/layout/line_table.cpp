#include "cpython/layout/line_table.h"

#include <algorithm>

namespace truestack {
namespace {

class Decoder {
 public:
  Decoder(std::string_view table, int32_t first_line) : rest_(table), line_(first_line) {}

  // Pairs of a distance in bytes and the change of line that happens there.
  std::vector<Location> lnotab() {
    add({.line = line()});
    for (uint32_t offset = 0; !rest_.empty();) {
      offset += byte();
      line_ += static_cast<int8_t>(byte());
      add({.first_unit = offset / 2, .line = line()});
    }
    return std::move(locations_);
  }

  // Pairs of a length in bytes and the change of line that happens at its start.
  std::vector<Location> ranges() {
    constexpr int kNoLine = -128;
    add({.line = line()});
    for (uint32_t offset = 0; !rest_.empty();) {
      const uint32_t length = byte();
      const auto change = static_cast<int8_t>(byte());
      if (change != kNoLine) line_ += change;
      if (length != 0)
        add({.first_unit = offset / 2, .line = change == kNoLine ? kUnknown : line()});
      offset += length;
    }
    return std::move(locations_);
  }

  // Each entry's first byte holds its kind and how many units it covers.
  std::vector<Location> locations() {
    add({.line = line()});
    for (uint32_t unit = 0; !rest_.empty();) {
      const uint32_t head = byte();
      Location location = entry((head >> 3U) & 0xFU);
      location.first_unit = unit;
      add(location);
      unit += (head & 7U) + 1;
    }
    return std::move(locations_);
  }

 private:
  Location entry(uint32_t kind) {
    constexpr uint32_t kOneLine = 10;  // to 12: the change of line is in the kind
    constexpr uint32_t kNoColumns = 13;
    constexpr uint32_t kLong = 14;
    if (kind > kLong) return {};
    if (kind >= kOneLine) line_ += kind < kNoColumns ? kind - kOneLine : signed_varint();
    Location location{.line = line(), .end_line = line()};
    if (kind == kLong) {
      location.end_line = static_cast<int32_t>(line_ + varint());
      location.column = static_cast<int32_t>(varint() - 1);
      location.end_column = static_cast<int32_t>(varint() - 1);
    } else if (kind < kOneLine) {
      const uint32_t packed = byte();
      location.column = static_cast<int32_t>(kind * 8 + ((packed >> 4U) & 7U));
      location.end_column = location.column + static_cast<int32_t>(packed & 0xFU);
    } else if (kind != kNoColumns) {
      location.column = static_cast<int32_t>(byte());
      location.end_column = static_cast<int32_t>(byte());
    }
    return location;
  }

  void add(const Location& location) {
    if (!locations_.empty() && locations_.back().first_unit == location.first_unit)
      locations_.pop_back();
    if (!locations_.empty()) {
      Location continued = locations_.back();
      continued.first_unit = location.first_unit;
      if (continued == location) return;
    }
    locations_.push_back(location);
  }

  uint32_t byte() {
    if (rest_.empty()) return 0;
    const auto value = static_cast<uint8_t>(rest_.front());
    rest_.remove_prefix(1);
    return value;
  }

  // Six bits a byte, lowest first; the seventh says that more follow.
  int64_t varint() {
    uint32_t value = 0;
    for (uint32_t shift = 0, part = 0x40; (part & 0x40U) != 0 && shift < 32; shift += 6) {
      part = byte();
      value |= (part & 0x3FU) << shift;
    }
    return value;
  }

  int64_t signed_varint() {
    const int64_t value = varint();
    return value % 2 == 1 ? -(value / 2) : value / 2;
  }

  int32_t line() const { return static_cast<int32_t>(line_); }

  std::string_view rest_;
  int64_t line_;
  std::vector<Location> locations_;
};

}  // namespace

std::vector<Location> decode_line_table(LineTableFormat format, std::string_view table,
                                        int32_t first_line) {
  Decoder decoder(table, first_line);
  if (format == LineTableFormat::Lnotab) return decoder.lnotab();
  return format == LineTableFormat::Ranges ? decoder.ranges() : decoder.locations();
}

const Location& location_at(const std::vector<Location>& locations, uint32_t unit) {
  return *std::prev(std::ranges::upper_bound(locations, unit, {}, &Location::first_unit));
}

}  // namespace truestack
