#pragma once

#include <cstddef>
#include <cstdint>

namespace truestack {

// An address in another process, which can't be dereferenced by mistake.
enum class Address : uint64_t { Null };

constexpr int64_t kPointerSize = 8;
constexpr size_t kPageBytes = 4096;  // the smallest there is

constexpr uint64_t value_of(Address address) { return static_cast<uint64_t>(address); }

// Both wrap around: addresses from a target can be anything.
template <typename Integer>
constexpr Address operator+(Address address, Integer offset) {
  return Address{value_of(address) + static_cast<uint64_t>(offset)};
}
constexpr uint64_t operator-(Address a, Address b) { return value_of(a) - value_of(b); }

// What can be read from there on without reaching a page that may not be mapped.
constexpr size_t rest_of_page(Address address) {
  return kPageBytes - value_of(address) % kPageBytes;
}

struct Range {
  Address start{};
  size_t size = 0;

  constexpr Address end() const { return start + size; }
  constexpr bool contains(Address address) const { return address - start < size; }
  constexpr bool contains(Range part) const {
    return part.size <= size && part.start - start <= size - part.size;
  }
  bool operator==(const Range&) const = default;
};

}  // namespace truestack
