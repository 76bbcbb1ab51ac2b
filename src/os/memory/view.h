#pragma once

#include <cstring>
#include <string_view>

#include "os/memory/address.h"

namespace truestack {

// A copy of a target's struct. A field outside it reads as zero, and so does one that the target's
// version lacks, whose offset is negative.
class View {
 public:
  View() = default;
  View(const char* data, size_t size) : data_(data), size_(size) {}
  explicit View(std::string_view bytes) : View(bytes.data(), bytes.size()) {}

  template <typename T>
  T get(int64_t offset) const {
    T value{};
    if (offset >= 0 && static_cast<size_t>(offset) + sizeof value <= size_)
      std::memcpy(&value, data_ + offset, sizeof value);
    return value;
  }
  Address pointer(int64_t offset) const { return get<Address>(offset); }
  std::string_view bytes() const { return {data_, size_}; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  const char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace truestack
