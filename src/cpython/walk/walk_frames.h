#pragma once

// Walks the frames of the thread state that the walk has copied.
// NOLINTBEGIN(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max): this is C

#include "cpython/walk/walk.h"

enum { MAX_FRAMES_IN_CHUNK = 256, MAX_CHUNKS = 256 };

INLINE uint32_t frame_limit(void);

// walk_code.h has these, for an includer that knows nothing of the target's code objects.
INLINE bool identify_code(struct walker* walker, uint64_t address);  // sets the walk's `code_*`
INLINE uint64_t start_of_bytecode_copy(struct walk* w, const struct ts_program* p,
                                       uint64_t copy);  // of that code
INLINE bool measure_frame(struct walk* w, const struct ts_program* p, uint64_t code,
                          uint64_t* bytes);

// From 3.11, a thread's own frames lie side by side in a list of chunks. `end` is where they end in
// this one, if that is known: while a chunk is pushed or popped, it still points into a neighbour.
INLINE bool enter_chunk(struct walker* walker, uint64_t chunk, uint64_t end) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (chunk == 0 || !copy_struct(w, &w->other, chunk, p->chunk_data)) return false;
  w->chunk = chunk;
  w->older_chunk = word_in(&w->other, p->chunk_previous);
  w->chunk_end =
      end - chunk <= word_in(&w->other, p->chunk_size)
          ? end
          : chunk + p->chunk_data + word_in(&w->other, p->chunk_used_slots) * POINTER_BYTES;
  return true;
}

INLINE bool enter_newest_chunk(struct walker* walker) {
  struct walk* w = walker->walk;
  w->chunk = w->older_chunk = w->chunk_end = 0;
  return enter_chunk(walker, word_in(&w->state, walker->program->thread_chunk),
                     word_in(&w->state, walker->program->thread_chunk_top));
}

// CPython leaves the first slot of the oldest chunk empty.
INLINE uint64_t start_of_chunk(const struct walker* walker) {
  const struct walk* w = walker->walk;
  return w->chunk + walker->program->chunk_data + (w->older_chunk == 0 ? POINTER_BYTES : 0);
}

// A half-made link leads to a frame that has ended, or stops short of the root.
INLINE bool fits_chunks(struct walker* walker, uint64_t frame) {
  struct walk* w = walker->walk;
  if ((frame < w->chunk || frame >= w->chunk_end) &&
      (!enter_chunk(walker, w->older_chunk, 0) || frame < w->chunk || frame >= w->chunk_end))
    return false;
  w->chunk_end = frame;
  if (w->first_thread_frame == 0) w->first_thread_frame = frame;
  return true;
}

INLINE bool has_used_up_chunks(struct walker* walker) {
  struct walk* w = walker->walk;
  if (w->chunk_end > start_of_chunk(walker)) return false;
  return w->older_chunk == 0 || (enter_chunk(walker, w->older_chunk, 0) && w->older_chunk == 0 &&
                                 w->chunk_end <= start_of_chunk(walker));
}

// Negative for a value that makes no sense.
INLINE int owner_of_frame(const struct walker* walker) {
  const struct ts_program* p = walker->program;
  const int owner = byte_in(&walker->walk->frame, p->frame_owner);
  if (p->heap_frames || owner == p->owned_by_generator) return TS_GENERATOR_OWNED;
  if (owner == p->owned_by_thread) return TS_THREAD_OWNED;
  return p->first_shim_owner >= 0 && (uint32_t)(owner - p->first_shim_owner) <= 1 ? TS_SHIM : -1;
}

INLINE uint64_t code_of_frame(const struct walker* walker) {
  const struct ts_program* p = walker->program;
  return word_in(&walker->walk->frame, p->frame_code) & ~(uint64_t)p->reference_tags;
}

INLINE int64_t unit_of_frame(struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (p->heap_frames) return (int32_t)int_in(&w->frame, p->frame_position) >> p->position_shift;
  const uint64_t copy = int_in(&w->frame, p->frame_bytecode_copy);
  const uint64_t position = word_in(&w->frame, p->frame_position);
  uint64_t start = w->code_address + p->code_instructions;
  if (copy != 0 && position - start >= 2 * w->code_units)
    start = start_of_bytecode_copy(w, p, copy);
  return (int64_t)(position - start) >> 1;
}

static long walk_frame(uint32_t index, struct walker* walker) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  const uint64_t address = w->next_frame;
  uint64_t count = w->frame_count;
  PIN(count);
  if (address == 0 || count >= frame_limit()) {
    w->end = address == 0 ? WALK_ROOT : WALK_TOO_DEEP;
    return STOP;
  }
  struct ts_frame* frame = &w->event.frames[count];
  if (address == w->milestone || !copy_struct(w, &w->frame, address, p->frame_size)) return STOP;
  if ((index & (index - 1)) == 0) w->milestone = address;  // so that a cycle meets it soon

  const int owner = owner_of_frame(walker);
  if (owner < 0 || (owner == TS_THREAD_OWNED && !fits_chunks(walker, address))) return STOP;
  *frame = (struct ts_frame){.address = address,
                             .owner = (uint8_t)owner,
                             .entered_from_c = byte_in(&w->frame, p->frame_is_entry)};
  w->last_owner = owner;
  if (owner != TS_SHIM) {
    if (!identify_code(walker, code_of_frame(walker))) return STOP;
    const int64_t unit = unit_of_frame(walker);
    if (unit < -1 || unit >= (int64_t)w->code_units) return STOP;
    frame->code = w->code_key;
    frame->unit = (int32_t)unit;
  }
  ++w->frame_count;
  w->next_frame = word_in(&w->frame, p->frame_previous);
  return GO_ON;
}

static long scan_frame(uint32_t index, struct walker* walker) {
  (void)index;
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  uint64_t bytes = 0;
  if (w->next_frame >= w->chunk_end || !copy_struct(w, &w->frame, w->next_frame, p->frame_size) ||
      !measure_frame(w, p, code_of_frame(walker), &bytes))
    return STOP;
  w->frame_below_top = w->top_frame;
  w->top_frame = w->next_frame;
  w->next_frame += bytes;
  return GO_ON;
}

// Finds the two newest frames by their places, without any link. False if the newest is in doubt.
INLINE bool scan_newest_chunk(struct walker* walker) {
  struct walk* w = walker->walk;
  w->top_frame = w->frame_below_top = 0;
  if (!enter_newest_chunk(walker)) return false;
  w->next_frame = start_of_chunk(walker);
  repeat(MAX_FRAMES_IN_CHUNK, scan_frame, walker);
  return w->top_frame != 0 && w->next_frame == w->chunk_end;
}

static long enter_older_chunk(uint32_t index, struct walker* walker) {
  (void)index;
  return enter_chunk(walker, walker->walk->older_chunk, 0) ? GO_ON : STOP;
}

enum attempt {
  FROM_CURRENT_FRAME,
  FROM_GENERATORS,  // the running ones, innermost first
  FROM_SECOND_GENERATOR,
  FROM_THIRD_GENERATOR,
  FROM_TOP_OF_CHUNK,
  FROM_BELOW_TOP,
  FROM_ROOT,
  ATTEMPTS
};

// A thread can be caught between two steps of linking a frame. If that frame is a generator's, the
// stack without it is whole, and ends in another running generator or in the chunk's newest frame.
// Otherwise only older frames are sure.
ERRAND uint64_t innermost_frame(struct walker* walker, uint32_t attempt) {
  struct walk* w = walker->walk;
  const struct ts_program* p = walker->program;
  if (attempt == FROM_CURRENT_FRAME) {
    return p->thread_cframe == TS_ABSENT
               ? word_in(&w->state, p->thread_frame)
               : word_at(w, word_in(&w->state, p->thread_cframe) + p->cframe_frame);
  }
  if (attempt == FROM_GENERATORS) {
    w->is_yielding = w->end == WALK_ROOT && w->last_owner == TS_GENERATOR_OWNED &&
                     w->frame_count == w->earlier_frames + 1;
    if (!scan_newest_chunk(walker)) w->is_yielding = false;
    w->handler = word_in(&w->state, p->thread_handled);
  }
  if (attempt < FROM_TOP_OF_CHUNK) {
    const uint64_t handler = w->handler;
    if (!w->is_yielding || handler == 0 ||
        handler == w->found.address + p->thread_outermost_handled)
      return 0;
    w->handler = word_at(w, handler + p->handled_previous);
    return handler + p->handled_to_frame;
  }
  if (attempt == FROM_TOP_OF_CHUNK) return w->is_yielding ? w->top_frame : 0;
  w->found.is_unsure = true;
  if (attempt == FROM_BELOW_TOP) return w->frame_below_top;
  if (!enter_newest_chunk(walker)) return 0;
  repeat(MAX_CHUNKS, enter_older_chunk, walker);
  return start_of_chunk(walker);
}

static long attempt_walk(uint32_t attempt, struct walker* walker) {
  struct walk* w = walker->walk;
  const uint64_t innermost = innermost_frame(walker, attempt);
  if (innermost == 0 && attempt != FROM_CURRENT_FRAME) return GO_ON;
  if (attempt != FROM_ROOT) enter_newest_chunk(walker);
  w->next_frame = innermost;
  w->milestone = w->first_thread_frame = 0;
  w->frame_count = w->earlier_frames;
  w->end = WALK_BROKEN;
  repeat(frame_limit() + 1, walk_frame, walker);

  if (w->end == WALK_BROKEN || (w->end == WALK_ROOT && !has_used_up_chunks(walker)))
    return walker->program->heap_frames ? STOP : GO_ON;
  if (attempt >= FROM_GENERATORS && attempt < FROM_TOP_OF_CHUNK &&
      w->first_thread_frame != w->top_frame)
    return GO_ON;
  w->found.frame_count = w->frame_count - w->earlier_frames;
  w->found.is_truncated = w->end == WALK_TOO_DEEP;
  if (attempt < FROM_BELOW_TOP) w->found.is_unsure = false;
  return STOP;
}

// Appends to the event's frames, and describes them in `found`.
INLINE void walk_frames(struct walker* walker) {
  struct walk* w = walker->walk;
  w->found.is_unsure = true;
  w->is_among_frames = true;
  repeat(ATTEMPTS, attempt_walk, walker);
  w->is_among_frames = false;
  w->earlier_frames += w->found.frame_count;
}
// NOLINTEND(modernize-*,readability-static-*,*-identifier-naming,*-std-min-max)
