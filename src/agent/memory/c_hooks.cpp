// The C library's other functions that allocate, such as strdup and reallocarray, call these.

#include "agent/memory/c_hooks.h"

#include <sys/mman.h>

#include <bit>

#include "agent/memory/stand_ins.h"

namespace truestack::memory {
namespace {

using timer::Happening;
using Map = void*(void*, size_t, int, int, int, off_t);

struct {
  void* (*malloc)(size_t);
  void* (*calloc)(size_t, size_t);
  void* (*realloc)(void*, size_t);
  void (*free)(void*);
  int (*posix_memalign)(void**, size_t, size_t);
  void* (*aligned_alloc)(size_t, size_t);
  void* (*memalign)(size_t, size_t);
  void* (*valloc)(size_t);
  std::array<Map*, 2> mmap;
  int (*munmap)(void*, size_t);
  void* (*mremap)(void*, size_t, size_t, int, ...);
} next_in_c;

// What these map, they hand out in blocks, which are counted.
constinit loader::Extent python_code;
constinit loader::Extent malloc_code;

void* own_malloc(size_t size) {
  return watch_allocation(size, [=] { return next_in_c.malloc(size); });
}

void* own_calloc(size_t count, size_t size) {
  return watch_allocation(bytes_of_array(count, size),
                          [=] { return next_in_c.calloc(count, size); });
}

void* own_realloc(void* block, size_t size) {
  return watch_reallocation(block, size, [=] { return next_in_c.realloc(block, size); });
}

void own_free(void* block) {
  watch_free(block, [](void* same) { next_in_c.free(same); });
}

int own_posix_memalign(void** result, size_t alignment, size_t size) {
  int failure = 0;
  watch_allocation(size, [&] {
    failure = next_in_c.posix_memalign(result, alignment, size);
    return failure == 0 ? *result : nullptr;
  });
  return failure;
}

void* own_aligned_alloc(size_t alignment, size_t size) {
  return watch_allocation(size, [=] { return next_in_c.aligned_alloc(alignment, size); });
}

void* own_memalign(size_t alignment, size_t size) {
  return watch_allocation(size, [=] { return next_in_c.memalign(alignment, size); });
}

void* own_valloc(size_t size) {
  return watch_allocation(size, [=] { return next_in_c.valloc(size); });
}

void note_range(Happening what, const void* start, size_t size) {
  note_mapping({.what = what, .address = std::bit_cast<uint64_t>(start), .size = size});
}

// Python's mmap module, which may be built in, maps shared memory unless it is told otherwise.
template <size_t kWhich>
void* own_mmap(void* wanted, size_t size, int rights, int flags, int file, off_t offset) {
  const void* caller = __builtin_return_address(0);
  const bool is_shared = (flags & MAP_SHARED) != 0;
  const bool is_for_blocks =
      malloc_code.contains(caller) || (python_code.contains(caller) && !is_shared);
  const bool is_counted = (flags & MAP_ANONYMOUS) != 0 && !is_for_blocks;
  if (python_code.contains(caller)) look_for_python();
  if (!is_counted && (flags & MAP_FIXED) == 0)
    return next_in_c.mmap[kWhich](wanted, size, rights, flags, file, offset);
  void* start = next_in_c.mmap[kWhich](wanted, size, rights, flags, file, offset);
  const Happening made = is_shared ? Happening::MappedShared : Happening::Mapped;
  if (start != MAP_FAILED) note_range(is_counted ? made : Happening::Unmapped, start, size);
  return start;
}

int own_munmap(void* start, size_t size) {
  note_range(Happening::Unmapped, start, size);
  return next_in_c.munmap(start, size);
}

// On our processors, the last argument is where a variadic function would find it.
void* own_mremap(void* old_start, size_t old_size, size_t size, int flags, void* wanted) {
  void* start = next_in_c.mremap(old_start, old_size, size, flags, wanted);
  if (start == MAP_FAILED) return start;
  note_mapping({.what = Happening::Moved,
                .address = std::bit_cast<uint64_t>(start),
                .size = size,
                .old_address = std::bit_cast<uint64_t>(old_start),
                .old_size = old_size});
  return start;
}

template <typename Own, typename Next>
loader::Diversion diversion(const char* name, Own* stand_in, Next*& next) {
  return {name, reinterpret_cast<void*>(stand_in), reinterpret_cast<void**>(&next)};
}

}  // namespace

// What takes memory away comes first, so that nothing is seen to come that can't be seen to go.
bool hook_c_library(loader::Entrance entrance, loader::Extent interpreter) {
  const bool sees_malloc = loader::divert(
      std::array{diversion("free", own_free, next_in_c.free),
                 diversion("realloc", own_realloc, next_in_c.realloc),
                 diversion("malloc", own_malloc, next_in_c.malloc),
                 diversion("calloc", own_calloc, next_in_c.calloc),
                 diversion("posix_memalign", own_posix_memalign, next_in_c.posix_memalign),
                 diversion("aligned_alloc", own_aligned_alloc, next_in_c.aligned_alloc),
                 diversion("memalign", own_memalign, next_in_c.memalign),
                 diversion("valloc", own_valloc, next_in_c.valloc)},
      entrance);
  python_code = interpreter;
  malloc_code = loader::extent_around(reinterpret_cast<void*>(next_in_c.malloc));
  loader::divert(std::array{diversion("munmap", own_munmap, next_in_c.munmap),
                            diversion("mremap", own_mremap, next_in_c.mremap),
                            diversion("mmap", own_mmap<0>, next_in_c.mmap[0]),
                            diversion("mmap64", own_mmap<1>, next_in_c.mmap[1])},
                 entrance);
  return sees_malloc;
}

}  // namespace truestack::memory
