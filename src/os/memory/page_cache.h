#pragma once

#include <string>
#include <unordered_map>

#include "os/memory/memory.h"

namespace truestack {

// Serves many small reads from whole pages, each of which is fetched once until clear().
class PageCache final : public Memory {
 public:
  explicit PageCache(Memory& source) : source_(source) {}

  void read_all(std::span<Transfer> transfers) override;
  void clear() { pages_.clear(); }

 private:
  bool copy(Range from, char* to);

  Memory& source_;
  std::unordered_map<Address, std::string> pages_;  // empty if unreadable
};

// The text up to a null byte, or as much as is allowed and readable.
std::string read_text(Memory& memory, Address start, size_t most);

}  // namespace truestack
