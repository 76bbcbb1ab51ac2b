#include "agent/memory/python_hooks.h"

#include <cstring>
#include <string_view>

#include "agent/memory/stand_ins.h"
#include "agent/timer/interpreter.h"

namespace truestack::memory {
namespace {

using timer::find_global;

// PyMemAllocatorEx. Ours keep the context, so a thread may meet any mix of old and new members.
struct Allocator {
  void* context;
  void* (*malloc)(void*, size_t);
  void* (*calloc)(void*, size_t, size_t);
  void* (*realloc)(void*, void*, size_t);
  void (*free)(void*, void*);
};

enum Domain : uint8_t { kRaw, kMem, kObject, kDomains };

struct {
  void (*get_allocator)(int, Allocator*);
  void (*set_allocator)(int, const Allocator*);
  const char* (*allocator_name)();  // null if there is any hook
  int (*is_finalizing)();
  void* (*own_state)();
  void* (*running_state)();  // before 3.12, of whichever thread has the GIL
} api;

constinit std::array<Allocator, kDomains> next_in_python{};
constinit std::array<Allocator, kDomains> installed{};  // empty where ours is not in the chain

// pymalloc leaves large blocks to malloc, where they are counted. A small one that is sampled is
// put there too. So the frees of all others cost nothing.
template <Domain kDomain>
struct OverPymalloc {
  static constexpr size_t kLargest = 512;
  static constexpr const Allocator& kNext = next_in_python[kDomain];

  static bool is_small(size_t size) { return size - 1 < kLargest; }

  // pymalloc leaves an empty block to malloc as well, and never takes one back. By this way round,
  // sys.getallocatedblocks() stays right.
  static void* outside_arenas(void* context, size_t size) {
    const Uncounted uncounted;
    void* empty = kNext.malloc(context, 0);
    void* block = empty == nullptr ? nullptr : kNext.realloc(context, empty, size);
    if (block == nullptr && empty != nullptr) kNext.free(context, empty);
    return block;
  }

  // Moves the block out of its arena, if it is due.
  [[gnu::noinline]] static void* sample(void* context, void* block, size_t size) {
    void* outside = is_due(size) && block != nullptr ? outside_arenas(context, size) : nullptr;
    if (outside == nullptr) return block;
    std::memcpy(outside, block, size);
    kNext.free(context, block);
    return note_allocation(outside, size);
  }

  [[gnu::noinline]] static void* sample_new(void* context, size_t size) {
    void* outside = is_due(size) ? outside_arenas(context, size) : nullptr;
    return outside != nullptr ? note_allocation(outside, size) : kNext.malloc(context, size);
  }

  static void* malloc(void* context, size_t size) {
    return is_small(size) && runs_out(size) ? sample_new(context, size)
                                            : kNext.malloc(context, size);
  }

  static void* calloc(void* context, size_t count, size_t size) {
    const size_t bytes = count * size;  // Python has checked it
    void* block = kNext.calloc(context, count, size);
    return is_small(bytes) && runs_out(bytes) ? sample(context, block, bytes) : block;
  }

  // A block that is malloc's stays so, however small it gets, and has then been counted there.
  static void* realloc(void* context, void* block, size_t size) {
    const uint64_t left = own_thread.left;
    const uint32_t looks = own_thread.looks;
    void* moved = kNext.realloc(context, block, size);
    const bool is_counted = own_thread.left != left || own_thread.looks != looks;
    return !is_counted && is_small(size) && runs_out(size) ? sample(context, moved, size) : moved;
  }

  static Allocator over(const Allocator& next) {
    return {next.context, malloc, calloc, realloc, next.free};
  }
};

// Any other allocator must hand out each block itself: without a GIL, the collector finds objects
// through it. If it `kNests`, it may go on to another that we stand in for.
template <Domain kDomain, bool kNests>
struct OverAny {
  static constexpr const Allocator& kNext = next_in_python[kDomain];

  template <typename Call>
  static auto once(Call call) {
    return [=] {
      if constexpr (!kNests) return call();
      const Uncounted uncounted;
      return call();
    };
  }

  static void* malloc(void* context, size_t size) {
    return watch_allocation(size, once([=] { return kNext.malloc(context, size); }));
  }

  static void* calloc(void* context, size_t count, size_t size) {
    return watch_allocation(count * size, once([=] { return kNext.calloc(context, count, size); }));
  }

  static void* realloc(void* context, void* block, size_t size) {
    return watch_reallocation(block, size,
                              once([=] { return kNext.realloc(context, block, size); }));
  }

  static void free(void* context, void* block) {
    watch_free(block, [=](void* same) { kNext.free(context, same); });
  }

  static Allocator over(const Allocator& next) {
    return {next.context, malloc, calloc, realloc, free};
  }
};

void install(Domain domain, Allocator (*over)(const Allocator&)) {
  if (installed[domain].malloc != nullptr) return;
  api.get_allocator(domain, &next_in_python[domain]);
  installed[domain] = over(next_in_python[domain]);
  api.set_allocator(domain, &installed[domain]);
}

template <typename Function>
bool find_function(Function*& function, const char* name, const char* older_name = nullptr) {
  function = find_global<Function>(name);
  if (function == nullptr && older_name != nullptr) function = find_global<Function>(older_name);
  return function != nullptr;
}

}  // namespace

loader::Extent find_python_functions() {
  const bool has_all =
      find_function(api.get_allocator, "PyMem_GetAllocator") &&
      find_function(api.set_allocator, "PyMem_SetAllocator") &&
      find_function(api.allocator_name, "_PyMem_GetCurrentAllocatorName") &&
      find_function(api.is_finalizing, "Py_IsFinalizing", "_Py_IsFinalizing") &&
      find_function(api.own_state, "PyGILState_GetThisThreadState") &&
      find_function(api.running_state, "PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet");
  return has_all ? loader::extent_around(reinterpret_cast<void*>(api.allocator_name))
                 : loader::Extent();
}

void hook_python(bool sees_malloc, bool is_free_threaded) {
  const char* known = api.allocator_name();
  if (known != nullptr) installed = {};
  const std::string_view name = known == nullptr ? "" : known;
  if (name == "pymalloc" && sees_malloc) {
    install(kMem, OverPymalloc<kMem>::over);
    install(kObject, OverPymalloc<kObject>::over);
  } else if (name == "mimalloc") {
    install(kMem, OverAny<kMem, false>::over);
    install(kObject, OverAny<kObject, false>::over);
  } else {
    install(kMem, OverAny<kMem, true>::over);
    install(kObject, OverAny<kObject, true>::over);
  }
  // From 3.15, a free-threaded build takes raw memory from mimalloc too.
  if (!sees_malloc || is_free_threaded) install(kRaw, OverAny<kRaw, true>::over);
}

void unhook_python() {
  for (const Domain domain : {kRaw, kMem, kObject}) {
    Allocator current{};
    api.get_allocator(domain, &current);
    if (current.malloc != installed[domain].malloc) continue;
    api.set_allocator(domain, &next_in_python[domain]);
    installed[domain] = {};
  }
}

bool are_python_hooks_lost() {
  return installed[kObject].malloc != nullptr && api.allocator_name() != nullptr;
}

bool is_python_cleaning_up() { return api.is_finalizing() != 0; }

OwnState own_python_state() {
  const void* own = api.own_state();
  return {own, own != nullptr && own == api.running_state()};
}

}  // namespace truestack::memory
