#pragma once

// Reads what the copied thread state is doing into `found`, whose addresses the caller has set.
// NOLINTBEGIN(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max): this is C

#include "cpython/walk/walk.h"

// Of a handler's value, which may also be None. walk_code.h has this too.
INLINE bool is_exception(struct walk* w, const struct ts_program* p, uint64_t value);

INLINE void read_gil(struct walk* w, const struct ts_program* p) {
  struct ts_state* found = &w->found;
  found->holds_gil = p->thread_attachment != TS_ABSENT
                         ? int_in(&w->state, p->thread_attachment) == 1
                         : word_at(w, found->gil + p->gil_holder) == found->address &&
                               int_at(w, found->gil + p->gil_locked) == 1;
  found->wants_gil = int_in(&w->state, p->thread_wants_gil) != 0;
}

INLINE void read_collector(struct walk* w, const struct ts_program* p, uint64_t collector) {
  struct ts_state* found = &w->found;
  found->collector_is_running = int_at(w, collector + p->gc_collecting) != 0;
  if (found->collector_is_running && p->gc_frame >= 0)
    found->collecting_frame = word_at(w, collector + p->gc_frame);
  if (found->collector_is_running && p->interpreter_stopper >= 0)
    found->world_stopper = word_at(w, found->interpreter + p->interpreter_stopper);
}

// The JIT's code is held by executors. 3.13 doesn't say which a thread runs, only that it has some.
// A patch release may move either field, so the type is checked, unless its name is not paged in.
INLINE void read_jit(struct walk* w, const struct ts_program* p) {
  const uint64_t uop_exec = 0x636578655F706F75;
  const uint64_t executor = p->interpreter_executors < 0
                                ? word_in(&w->state, p->thread_executor)
                                : word_at(w, w->found.interpreter + p->interpreter_executors);
  if (executor == 0) return;
  const uint64_t name = word_at(w, word_at(w, executor + p->object_type) + p->type_name);
  const uint64_t start = word_at(w, name);
  w->found.may_be_in_jit = name != 0 && (start == 0 || start == uop_exec);
}

// As sys.exception() does, this looks through every running generator down to the thread itself.
static long look_at_handler(uint32_t index, struct walker* walker) {
  (void)index;
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (!copy_struct(w, &w->other, w->handler, p->handled_size)) return STOP;
  const uint64_t value = word_in(&w->other, p->handled_value);
  w->found.handles_exception = value != 0 && is_exception(w, p, value);
  w->handler = word_in(&w->other, p->handled_previous);
  w->found.knows_exception = w->found.handles_exception || w->handler == 0;
  return w->found.knows_exception ? STOP : GO_ON;
}

INLINE void read_exception(struct walker* walker, struct walk* w, const struct ts_program* p,
                           uint32_t most_handlers) {
  struct ts_state* found = &w->found;
  w->handler = word_in(&w->state, p->thread_handled);
  found->knows_exception = found->handles_exception = word_in(&w->state, p->thread_raised) != 0;
  if (!found->knows_exception) repeat(most_handlers, look_at_handler, walker);
}
// NOLINTEND(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max)
