#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "model/sample.h"

namespace truestack {

struct AliveAmount {
  uint64_t bytes = 0;
  uint64_t count = 0;

  // For a change that adds or takes back. A damaged file may take back more than it gave.
  void apply(const HeapChange& change) {
    if (change.adds_alive()) {
      bytes += change.bytes;
      count += change.count;
    } else {
      bytes -= std::min(bytes, change.bytes);
      count -= bytes == 0 ? count : std::min(count, change.count);
    }
  }
};

// The bytes that a stream of changes has left alive, by birth. For ending such a stream, or for
// starting another where it stands.
class AliveBlocks {
 public:
  void add(const HeapChange& change) {
    const Key key{change.born_ns, change.thread, change.stack};
    if (change.adds_alive()) {
      blocks_[key].apply(change);
    } else if (const auto found = blocks_.find(key);
               change.takes_back() && found != blocks_.end()) {
      found->second.apply(change);
      if (found->second.bytes == 0) blocks_.erase(found);
    }
  }

  bool is_empty() const { return blocks_.empty(); }

  // Calls `visit` with a change for each, oldest first.
  template <typename Visit>
  void restate(HeapEvent event, int64_t time_ns, Visit visit) const {
    for (const auto& [key, amount] : blocks_) {
      const auto [born_ns, thread, stack] = key;
      visit(HeapChange{time_ns, born_ns, amount.bytes, amount.count, thread, stack, event});
    }
  }

  template <typename Map>
  void renumber(Map& map) {
    std::exchange(*this, {}).restate(
        HeapEvent::Found, 0, [&](const HeapChange& change) { add(renumbered(change, map)); });
  }

 private:
  using Key = std::tuple<int64_t, ThreadId, StackId>;

  std::map<Key, AliveAmount> blocks_;
};

}  // namespace truestack
