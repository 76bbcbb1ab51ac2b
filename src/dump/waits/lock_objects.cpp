#include "dump/waits/lock_objects.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kSearchedValues = 64;

// struct wait_entry of Python/parking_lot.c, from its semaphore.
constexpr int64_t kEntryAddress = -kPointerSize;
constexpr int64_t kEntryLinks = 32;

std::optional<LockObject> as_lock(Heap& heap, Address object) {
  if (is_plain_lock(heap, object)) return LockObject{object, LockType::Lock};
  if (heap.is_instance(object, "_thread.RLock")) return LockObject{object, LockType::RLock};
  if (heap.is_instance(object, "_queue.SimpleQueue"))
    return LockObject{object, LockType::SimpleQueue};
  if (heap.is_instance(object, "_multiprocessing.SemLock"))
    return LockObject{object, LockType::Shared};
  return std::nullopt;
}

}  // namespace

bool is_plain_lock(Heap& heap, Address object) { return heap.is_instance(object, "_thread.lock"); }

Address builtin_receiver(Heap& heap, Address method) {
  return heap.is_instance(method, "builtin_function_or_method")
             ? heap.field(method, heap.layout().builtin_self)
             : Address::Null;
}

Address owner_of_rlock(Heap& heap, Address rlock) {
  return heap.field(rlock, heap.layout().object_body + kPointerSize);
}

// After its lock comes a flag and a list, or from 3.13 a ring. See Modules/_queuemodule.c.
std::vector<Address> items_of_simple_queue(Heap& heap, Address queue, size_t most) {
  if (!heap.is_instance(queue, "_queue.SimpleQueue")) return {};
  const Address body = queue + heap.layout().object_body;
  if (const Address list = heap.field(body, 2 * kPointerSize); heap.type_name(list) == "list") {
    std::vector<Address> items = heap.objects().sequence_items(list);
    const auto taken = std::min<size_t>(value_of(heap.field(body, 3 * kPointerSize)), items.size());
    items.erase(items.begin(), items.begin() + static_cast<ptrdiff_t>(taken));
    items.resize(std::min(items.size(), most));
    return items;
  }
  struct Ring {
    uint64_t put, get;
    Address items;
    uint64_t capacity, count;
  };
  const Ring ring = heap.memory().read<Ring>(body + kPointerSize).value_or(Ring{});
  std::vector<Address> items;
  for (uint64_t i = 0; i < std::min<uint64_t>({ring.count, ring.capacity, most}); ++i)
    items.push_back(
        heap.memory().pointer(ring.items + (ring.get + i) % ring.capacity * kPointerSize));
  return items;
}

Address parked_for(Heap& heap, Address futex) {
  const Address links = futex + kEntryLinks;
  const bool is_listed = heap.field(heap.field(links, 0), kPointerSize) == links &&
                         heap.field(heap.field(links, kPointerSize), 0) == links;
  return is_listed ? heap.field(futex, kEntryAddress) : Address::Null;
}

std::optional<LockObject> find_lock(Heap& heap, const SeenThread& thread, Address futex) {
  const int32_t body = heap.layout().object_body;
  if (const Address byte = parked_for(heap, futex); byte != Address::Null)
    return as_lock(heap, byte + -body);
  if (thread.stack.places.empty()) return std::nullopt;

  // Nothing leads from a semaphore to its object, but the frame that made the call has it.
  const FrameValues frame(heap, thread.stack.places.back().frame);
  std::vector<Address> candidates = frame.first_values(kSearchedValues);
  for (const Named& variable : frame.scope().variables) candidates.push_back(variable.value);
  for (const Address candidate : candidates) {
    for (const Address object : {candidate, builtin_receiver(heap, candidate)}) {
      if (heap.field(object, body) != futex || heap.looks_freed(object)) continue;
      if (const auto lock = as_lock(heap, object)) return lock;
    }
  }
  return std::nullopt;
}

}  // namespace truestack
