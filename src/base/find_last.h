#pragma once

#include <iterator>

namespace truestack {

// The last item that fits, or null. Clang 14, which builds the fuzzers, has no views::reverse.
template <typename Items, typename Predicate>
auto find_last(const Items& items, Predicate fits) -> decltype(&*std::begin(items)) {
  for (auto item = std::end(items); item != std::begin(items);) {
    if (fits(*--item)) return &*item;
  }
  return nullptr;
}

}  // namespace truestack
