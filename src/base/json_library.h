#pragma once

// RapidJSON, which is included only from here.

// Its stacks add to a null pointer while they are empty, which clang's sanitizer would stop at.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include "base/out_of_memory.h"

namespace truestack {

// RapidJSON would go on with a null pointer where memory runs out.
struct JsonAllocator : rapidjson::CrtAllocator {
  // NOLINTNEXTLINE(readability-identifier-naming): the library's name
  void* Realloc(void* block, size_t old_size, size_t size) {
    void* moved = CrtAllocator::Realloc(block, old_size, size);
    if (moved == nullptr && size != 0) throw OutOfMemory();
    return moved;
  }
};

}  // namespace truestack
