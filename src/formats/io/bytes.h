#pragma once

#include <bit>
#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "formats/io/input.h"

namespace truestack {

// Up to eight bytes as an unsigned number.
inline uint64_t load_integer(std::string_view bytes, bool big_endian = false) {
  uint64_t value = 0;
  if (!big_endian && std::endian::native == std::endian::little) {
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  for (size_t i = 0; i < bytes.size(); ++i) {
    value = (value << 8U) | static_cast<uint8_t>(bytes[big_endian ? i : bytes.size() - 1 - i]);
  }
  return value;
}

// Little-endian.
inline void append_integer(std::string& bytes, uint64_t value, unsigned size) {
  for (unsigned i = 0; i < size; ++i) bytes += static_cast<char>(value >> (8 * i));
}

// LEB128.
inline void append_varint(std::string& bytes, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  bytes += static_cast<char>(value);
}

// Data that breaks its format's rules. Readers catch it, and keep what came before.
struct Malformed : std::exception {
  explicit Malformed(bool at_end = false) : cut_off(at_end) {}
  const char* what() const noexcept override { return cut_off ? "is cut off" : "is damaged"; }

  bool cut_off;
};

inline void expect(bool sound) {
  if (!sound) throw Malformed();
}

// Takes binary values from an Input, or from memory. Throws Malformed.
// It borrows a block from the Input, which nobody else may use while it lives.
class ByteReader {
 public:
  explicit ByteReader(Input& input) : input_(&input) {}
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}
  ByteReader(const ByteReader&) = delete;
  ByteReader& operator=(const ByteReader&) = delete;
  ~ByteReader() {
    if (input_ != nullptr) input_->skip(borrowed_ - rest_.size());
  }

  bool at_end() { return rest_.empty() && !borrow(1); }

  // The view lasts until the next call.
  std::string_view bytes(size_t size) {
    if (rest_.size() < size) [[unlikely]]
      refill(size);
    const std::string_view taken(rest_.begin(), rest_.begin() + size);
    rest_.remove_prefix(size);
    return taken;
  }
  uint8_t byte() { return static_cast<uint8_t>(bytes(1)[0]); }
  uint64_t integer(size_t size, bool big_endian = false) {
    return load_integer(bytes(size), big_endian);
  }
  uint64_t varint() {
    const uint8_t first = byte();
    return first < 0x80 ? first : long_varint(first);
  }

 private:
  uint64_t long_varint(uint8_t first) {
    uint64_t value = first & 0x7FU;
    for (unsigned shift = 7; shift < 64; shift += 7) {
      const uint64_t next = byte();
      value |= (next & 0x7FU) << shift;
      if (next < 0x80) return value;
    }
    throw Malformed();
  }

  // Out of line, so that the calls above are small enough to be inlined.
  [[gnu::noinline]] void refill(size_t size) {
    if (!borrow(size)) throw Malformed(true);
  }

  bool borrow(size_t size) {
    if (input_ == nullptr) return false;
    input_->skip(borrowed_ - rest_.size());
    borrowed_ = 0;
    rest_ = {};
    input_->peek(size);
    rest_ = input_->peek_some();
    borrowed_ = rest_.size();
    return rest_.size() >= size;
  }

  Input* input_ = nullptr;
  std::string_view rest_;
  size_t borrowed_ = 0;
};

}  // namespace truestack
