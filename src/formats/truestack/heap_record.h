#pragma once

// A record with many changes of the heap. Each field of theirs is a column, which compresses far
// better than a record for each.

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "model/sample.h"

namespace truestack {

class HeapRecord {
 public:
  void add(const HeapChange& change);
  size_t size() const;

  // Returns the body, and starts another.
  std::string take();

  // Their ids are the file's numbers. Throws Malformed, or what protozero throws.
  static void read(std::string_view body, const std::function<void(const HeapChange&)>& visit);

 private:
  // Each is the number of a field, less 1.
  enum Column : uint8_t { kTime, kAge, kBytes, kCount, kThread, kStack, kEvent, kColumnCount };

  std::array<std::string, kColumnCount> columns_;
  uint64_t last_time_ = 0;
};

}  // namespace truestack
