#pragma once

#include "corrupted_memory.h"
#include "image.h"

namespace truestack {

// Something that reads a target's memory, called as the product calls it.
struct Walker {
  std::string_view name;
  void (*walk)(Image& image, size_t thread, CorruptedMemory& memory);
  bool is_per_thread = true;
};

std::span<const Walker> all_walkers();

}  // namespace truestack
