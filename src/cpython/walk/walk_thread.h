#pragma once

// Finds the thread states of the interrupted thread, and reads each into the walk's event.
// NOLINTBEGIN(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max): this is C

#include "cpython/walk/walk_code.h"

enum {
  MAX_SEARCH_STEPS = 16 * 1024,
  MAX_HANDLERS = 256,
  SEARCH_PAUSE_FACTOR = 50,  // searching takes at most a fiftieth of a thread's time...
  // ...but it may spend the share of so long at once: a new thread has no state at first.
  SEARCH_CREDIT_NS = 100000000,
  MAX_DESCRIPTOR_BYTES = 4096,
};

INLINE uint64_t clock_ns(void);

// Of the copied state.
INLINE bool is_own_state(struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  // Before 3.13, whichever thread runs a subinterpreter borrows the state of the one that made it.
  // It then points into the borrower's C stack, which ends at that thread's descriptor, if at all.
  if (p->thread_c_stack != TS_ABSENT && word_in(&w->state, p->thread_serial) == 1 &&
      int_at(w, word_in(&w->state, p->thread_interpreter) + p->interpreter_id) != 0) {
    return word_in(&w->state, p->thread_c_stack) - w->stack_pointer <
               w->thread_pointer - w->stack_pointer &&
           word_in(&w->state, p->thread_c_stack) >= w->stack_pointer;
  }
  // The thread pointer is the address of the C library's descriptor on x86-64, its end on aarch64.
  return w->thread_pointer - word_in(&w->state, p->thread_pthread) < MAX_DESCRIPTOR_BYTES;
}

// The state of a thread that has yet to start has none, and before 3.12 names its creator.
INLINE bool has_run_code(const struct walker* walker) {
  const struct ts_program* p = walker->program;
  return word_in(&walker->walk->state, p->heap_frames ? p->thread_frame : p->thread_chunk) != 0;
}

static long search_step(uint32_t index, struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (w->candidate == 0) {
    w->interpreter = word_at(w, index == 0 ? p->runtime + p->runtime_interpreters
                                           : w->interpreter + p->interpreter_next);
    if (w->interpreter == 0) return STOP;
    w->candidate = word_at(w, w->interpreter + p->interpreter_threads);
  }
  const uint64_t state = w->candidate;
  w->candidate = 0;
  if (!copy_struct(w, &w->state, state, p->thread_size) ||
      word_in(&w->state, p->thread_interpreter) != w->interpreter)
    return GO_ON;
  if (!has_run_code(walker) || !is_own_state(walker)) {
    w->candidate = word_in(&w->state, p->thread_next);
    return GO_ON;
  }
  uint64_t count = w->bindings.count;
  PIN(count);
  if (count >= TS_MAX_STATES) return STOP;
  w->bindings.states[count] = state;
  ++w->bindings.count;
  return GO_ON;
}

ERRAND void read_flags(struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  struct ts_state* found = &w->found;
  found->gil = p->interpreter_gil < 0 ? p->runtime + p->runtime_gil
                                      : word_at(w, found->interpreter + p->interpreter_gil);
  read_gil(w, p);
  read_jit(w, p);
  read_collector(
      w, p,
      p->interpreter_gc < 0 ? p->runtime + p->runtime_gc : found->interpreter + p->interpreter_gc);
  read_exception(walker, w, p, MAX_HANDLERS);
}

static long read_state(uint32_t index, struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  uint64_t slot = index;
  PIN(slot);
  slot %= TS_MAX_STATES;
  if (slot >= w->bindings.count) return STOP;
  const uint64_t address = w->bindings.states[slot];
  w->is_stale = !copy_struct(w, &w->state, address, p->thread_size) || !is_own_state(walker) ||
                !has_run_code(walker);
  if (w->is_stale) return STOP;
  __builtin_memset(&w->found, 0, sizeof w->found);
  w->found.address = address;
  w->found.serial = word_in(&w->state, p->thread_serial);
  w->found.pthread = word_in(&w->state, p->thread_pthread);
  w->found.interpreter = word_in(&w->state, p->thread_interpreter);
  w->found.interpreter_id = int_at(w, w->found.interpreter + p->interpreter_id);
  w->found.c_frame = word_in(&w->state, p->thread_c_stack);
  w->found.context_version = int_in(&w->state, p->thread_context_version);
  read_flags(walker);
  walk_frames(walker);
  w->event.states[slot] = w->found;
  ++w->event.state_count;
  return GO_ON;
}

// The states that were found last time serve while they run code, in the only interpreter.
static long search_and_read(uint32_t is_searching, struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  w->is_searching = is_searching;
  if (is_searching) {
    const uint64_t start = clock_ns();
    const uint64_t paid_at = w->bindings.paid_at_ns > start ? w->bindings.paid_at_ns : start;
    w->is_search_put_off = paid_at - start > SEARCH_CREDIT_NS && !w->is_stale;
    if (w->is_search_put_off) return STOP;
    w->bindings.count = 0;
    w->candidate = 0;
    repeat(MAX_SEARCH_STEPS, search_step, walker);
    w->bindings.paid_at_ns = paid_at + (clock_ns() - start) * SEARCH_PAUSE_FACTOR;
  }
  w->event.state_count = w->earlier_frames = 0;
  w->is_stale = false;
  repeat(TS_MAX_STATES, read_state, walker);
  const struct ts_state* first = &w->event.states[0];
  return w->event.state_count == 1 && !w->is_stale && first->frame_count != 0 &&
                 !first->is_unsure &&
                 first->interpreter == word_at(w, p->runtime + p->runtime_interpreters) &&
                 first->interpreter_id == 0
             ? STOP
             : GO_ON;
}

// Fills the event's states and frames, and returns the number of frames.
INLINE uint32_t walk_thread(struct walker* walker, struct ts_bindings* bindings) {
  struct walk* w = walker->walk;
  w->bindings = *bindings;
  w->code_address = w->is_code_unsent = w->is_search_put_off = 0;
  repeat(2, search_and_read, walker);
  *bindings = w->bindings;
  return w->earlier_frames;
}
// NOLINTEND(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max)
