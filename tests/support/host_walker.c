#include "host_walker.h"

#include "cpython/walk/walk_thread.h"

enum { KNOWN_SLOTS = 1021 };

static struct walk walk;
static struct ts_bindings bindings;
static uint64_t known[KNOWN_SLOTS];

INLINE bool read_target(void* to, uint32_t size, uint64_t from) {
  if (size == 0 || host_read(to, size, from)) return true;
  __builtin_memset(to, 0, size);  // as the kernel does
  return false;
}

INLINE void repeat(uint32_t times, loop_body body, struct walker* walker) {
  for (uint32_t i = 0; i < times; ++i) {
    if (body(i, walker) == STOP) return;
  }
}

INLINE uint64_t clock_ns(void) { return 0; }

INLINE bool is_code_known(const uint64_t* key) { return known[*key % KNOWN_SLOTS] == *key; }

INLINE bool send_code(struct ts_code* code, uint64_t size) {
  (void)size;
  known[code->key % KNOWN_SLOTS] = code->key;
  host_take_code(code);
  return true;
}

const struct ts_event* host_walk(const struct ts_program* program, uint64_t thread_pointer,
                                 uint64_t stack_pointer) {
  struct walker walker = {&walk, program};
  walk.thread_pointer = thread_pointer;
  walk.stack_pointer = stack_pointer;
  walk_thread(&walker, &bindings);
  return &walk.event;
}

void host_forget(void) {
  __builtin_memset(&bindings, 0, sizeof bindings);
  __builtin_memset(known, 0, sizeof known);
}
