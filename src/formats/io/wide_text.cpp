#include "formats/io/wide_text.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "formats/io/bytes.h"

namespace truestack {
namespace {

char32_t unit_at(std::string_view bytes, size_t at, WideEncoding encoding) {
  return static_cast<char32_t>(
      load_integer(bytes.substr(at, encoding.unit_bytes), encoding.big_endian));
}

bool is_high_surrogate(char32_t unit) { return unit >= 0xD800 && unit < 0xDC00; }
bool is_low_surrogate(char32_t unit) { return unit >= 0xDC00 && unit < 0xE000; }

bool is_mostly_ascii(std::string_view start, WideEncoding encoding) {
  const size_t units = start.size() / encoding.unit_bytes;
  size_t ascii = 0;
  for (size_t i = 0; i < units; ++i) {
    const char32_t unit = unit_at(start, i * encoding.unit_bytes, encoding);
    if (unit < '\t') return false;
    if (unit < 0x80) ++ascii;
  }
  return units >= 4 && ascii * 2 > units;
}

class WideSource final : public Source {
 public:
  WideSource(Input wide, WideEncoding encoding) : wide_(std::move(wide)), encoding_(encoding) {}

  bool append_to(std::string& buffer) override {
    const std::string_view bytes = wide_.take(64 * 1024);
    for (size_t at = 0; at + encoding_.unit_bytes <= bytes.size(); at += encoding_.unit_bytes) {
      append_unit(buffer, unit_at(bytes, at, encoding_));
    }
    return !bytes.empty();
  }

  bool was_cut_off() const override { return wide_.was_cut_off(); }

 private:
  void append_unit(std::string& buffer, char32_t unit) {
    const char32_t high = std::exchange(high_surrogate_, 0);
    if (high != 0 && is_low_surrogate(unit)) {
      append_utf8(buffer, 0x10000 + ((high - 0xD800) << 10U) + (unit - 0xDC00));
      return;
    }
    if (high != 0) append_utf8(buffer, kReplacementCharacter);
    if (is_high_surrogate(unit)) {
      high_surrogate_ = unit;
    } else {
      append_utf8(buffer, unit);
    }
  }

  Input wide_;
  WideEncoding encoding_;
  char32_t high_surrogate_ = 0;
};

}  // namespace

std::optional<WideEncoding> find_wide_encoding(std::string_view start) {
  // UTF-32 first: its little-endian mark starts like that of UTF-16.
  constexpr std::array<WideEncoding, 4> kEncodings{{{4, false}, {4, true}, {2, false}, {2, true}}};
  for (const WideEncoding encoding : kEncodings) {
    if (start.size() < encoding.unit_bytes) continue;
    if (unit_at(start, 0, encoding) == 0xFEFF || is_mostly_ascii(start, encoding)) return encoding;
  }
  return std::nullopt;
}

std::unique_ptr<Source> narrow_to_utf8(Input wide, WideEncoding encoding) {
  return std::make_unique<WideSource>(std::move(wide), encoding);
}

}  // namespace truestack
