#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace truestack {

// Values for ranges of addresses. A new range covers the parts of older ones that it overlaps.
template <typename Value>
class RangeMap {
 public:
  // Pairs of a start and its `end` and `value`, in ascending order.
  auto begin() const { return ranges_.begin(); }
  auto end() const { return ranges_.end(); }

  void assign(uint64_t start, uint64_t size, Value value) {
    const uint64_t end = size > UINT64_MAX - start ? UINT64_MAX : start + size;
    if (end == start) return;
    split_at(start);
    split_at(end);
    ranges_.erase(ranges_.lower_bound(start), ranges_.lower_bound(end));
    ranges_.emplace(start, Range{end, std::move(value)});
  }

  const Value* find(uint64_t address) const {
    auto range = ranges_.upper_bound(address);
    if (range == ranges_.begin()) return nullptr;
    --range;
    return address < range->second.end ? &range->second.value : nullptr;
  }

  // Of the range that find() has found.
  uint64_t start_of(uint64_t address) const {
    return std::prev(ranges_.upper_bound(address))->first;
  }

  size_t size() const { return ranges_.size(); }

 private:
  struct Range {
    uint64_t end;
    Value value;
  };

  void split_at(uint64_t address) {
    auto range = ranges_.lower_bound(address);
    if (range == ranges_.begin()) return;
    --range;
    if (range->second.end <= address) return;
    ranges_.emplace(address, range->second);
    range->second.end = address;
  }

  std::map<uint64_t, Range> ranges_;
};

// Names of code, as mangled as their source has them.
using Symbols = RangeMap<std::string>;

}  // namespace truestack
