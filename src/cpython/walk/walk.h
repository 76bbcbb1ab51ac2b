#pragma once

// The exact walker, for a thread that is not changing its stack. It is C, allocates nothing, and
// reads only through its includer, which defines what each of these headers declares.
//
// The verifier follows every value that it can know. So all that changes lives in this struct,
// which is a map's value and opaque to it, and each loop is a function that `repeat` calls.
// NOLINTBEGIN(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max): this is C

#include <stdbool.h>
#include <stddef.h>

#include "cpython/walk/types.h"

#define INLINE static inline __attribute__((always_inline))

// Nested calls share 512 bytes of stack, so side errands stay out of the deepest chain's frames.
#define ERRAND static __attribute__((noinline))

// Keeps the compiler from moving a bounds check away from the value that the verifier tracks.
#define PIN(value) __asm__ volatile("" : "+r"(value))

enum { POINTER_BYTES = 8, EVIDENCE_WORDS = 8 };
enum loop_step { GO_ON, STOP };
enum walk_end { WALK_ROOT, WALK_TOO_DEEP, WALK_BROKEN };

struct copy {
  uint64_t words[TS_ABSENT / sizeof(uint64_t) + 1];
};

struct walk {
  // Set by the caller of walk_thread.
  uint64_t thread_pointer;
  uint64_t stack_pointer;
  uint64_t code_salt;  // differs between processes, and between epochs

  struct copy state, frame, code_object, other;
  uint64_t word;
  uint64_t evidence[EVIDENCE_WORDS];

  struct ts_bindings bindings;
  uint64_t interpreter;
  uint64_t candidate;
  uint64_t handler;
  struct ts_state found;
  uint32_t is_stale;
  uint32_t is_searching;       // so the states of other threads may be read
  uint32_t is_search_put_off;  // so the thread may have states that were not read

  uint32_t is_among_frames;  // so all that is read hangs on the state in `found`
  uint64_t next_frame;
  uint64_t milestone;
  uint64_t chunk;
  uint64_t older_chunk;
  uint64_t chunk_end;  // frames that are still to come lie below this
  uint64_t first_thread_frame;
  uint32_t earlier_frames;  // of other states
  uint32_t frame_count;
  uint32_t end;
  uint32_t last_owner;
  uint64_t top_frame, frame_below_top;
  uint32_t is_yielding;

  uint64_t code_address;  // of the last frame
  uint64_t code_key;
  uint64_t code_units;
  uint32_t code_bytes_used;
  uint32_t is_code_unsent;

  // The includer names this type first. It has `frames`, and for walk_thread.h the states too.
  walk_event event;
  struct ts_code code;
};

struct walker {
  struct walk* walk;
  const struct ts_program* program;
};

typedef long (*loop_body)(uint32_t index, struct walker* walker);

INLINE bool read_target(struct walk* w, void* to, uint32_t size, uint64_t from);
INLINE void repeat(uint32_t times, loop_body body, struct walker* walker);

#ifndef __bpf__
INLINE void repeat(uint32_t times, loop_body body, struct walker* walker) {
  for (uint32_t i = 0; i < times && body(i, walker) == GO_ON;) ++i;
}
#endif

INLINE bool copy_struct(struct walk* w, struct copy* to, uint64_t from, uint64_t size) {
  PIN(size);
  return size <= TS_ABSENT && read_target(w, to, (uint32_t)size, from);
}

INLINE uint64_t word_in(const struct copy* copy, int32_t offset) {
  return *(const uint64_t*)((const char*)copy + (offset & 0x1F8));
}

INLINE uint32_t int_in(const struct copy* copy, int32_t offset) {
  typedef uint32_t __attribute__((may_alias)) half_word;
  return *(const half_word*)((const char*)copy + (offset & 0x1FC));
}

INLINE uint8_t byte_in(const struct copy* copy, int32_t offset) {
  return *((const uint8_t*)copy + (offset & 0x1FF));
}

// These give 0 for what can't be read.
INLINE uint64_t word_at(struct walk* w, uint64_t address) {
  return read_target(w, &w->word, sizeof w->word, address) ? w->word : 0;
}

INLINE uint32_t int_at(struct walk* w, uint64_t address) {
  return read_target(w, &w->word, sizeof(uint32_t), address) ? (uint32_t)w->word : 0;
}
// NOLINTEND(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max)
