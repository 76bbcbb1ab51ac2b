// What python/truestack/_count.py calls, holding the GIL. A failure raises RuntimeError.

#include "agent/count/counter.h"

namespace truestack::counter {
namespace {

template <typename Action>
auto guarded(Action action) -> decltype(action(Counter::get())) {
  try {
    return action(Counter::get());
  } catch (const std::exception& error) {
    require<void(Object*, const char*)>("PyErr_SetString")(*require<Object*>("PyExc_RuntimeError"),
                                                           error.what());
    return decltype(action(Counter::get()))();
  }
}

Object* as_bytes(std::string_view bytes) {
  return require<Object*(const char*, size_t)>("PyBytes_FromStringAndSize")(bytes.data(),
                                                                            bytes.size());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

bool truestack_counter_is_launched() { return Counter::is_launched(); }

void truestack_counter_start(bool from_zero) {
  guarded([&](Counter& counter) { counter.start(from_zero); });
}

void truestack_counter_stop() {
  guarded([](Counter& counter) { counter.stop(); });
}

void truestack_counter_exclude(bool begins) {
  guarded([&](Counter& counter) { counter.exclude(begins); });
}

uint64_t truestack_counter_image_number() {
  return guarded([](Counter& counter) { return counter.image_number(); });
}

void* truestack_counter_snapshot(int32_t sign) {
  return guarded([&](Counter& counter) { return as_bytes(counter.snapshot(sign)); });
}

// For an audit hook, which has no events of its own: whether the code that it was called for
// counts.
bool truestack_counter_is_excluded() {
  return guarded([](Counter& counter) {
    return counter.stack_of(counter.python().current_thread()).is_excluded();
  });
}

// An image without counts.
void* truestack_counter_nothing(bool lacks_child) {
  return guarded([&](Counter& counter) {
    ImageWriter empty("", counter.python().version.text());
    if (lacks_child) empty.note(image::kChildNotFollowed);
    return as_bytes(empty.copy(1));
  });
}
}
#pragma GCC visibility pop

}  // namespace truestack::counter
