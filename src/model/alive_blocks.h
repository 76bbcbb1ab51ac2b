#pragma once

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "model/sample.h"

namespace truestack {

// The bytes that a stream of changes has left alive, by birth. For ending such a stream, or for
// starting another where it stands.
class AliveBlocks {
 public:
  void add(const HeapChange& change) {
    const Key key{change.born_ns, change.thread, change.stack};
    if (change.adds_alive()) {
      Amount& amount = blocks_[key];
      amount.bytes += change.bytes;
      amount.count += change.count;
    } else if (const auto found = blocks_.find(key);
               change.takes_back() && found != blocks_.end()) {
      Amount& amount = found->second;
      amount.bytes -= std::min(amount.bytes, change.bytes);
      amount.count -= std::min(amount.count, change.count);
      if (amount.bytes == 0) blocks_.erase(found);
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
  struct Amount {
    uint64_t bytes = 0;
    uint64_t count = 0;
  };

  std::map<Key, Amount> blocks_;
};

}  // namespace truestack
