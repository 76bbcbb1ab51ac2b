#pragma once

// Walks the current task, and sends what was found.

#include "engines/bpf/kernel/threads.h"
// After the type of its event.
#include "cpython/walk/walk_thread.h"

enum { PAGE_BYTES = 4096 };

INLINE bool read_target(struct walk* w, void* to, uint32_t size, uint64_t from) {
  (void)w;
  return bpf_probe_read_user(to, size, (const void*)from) == 0;
}

INLINE void repeat(uint32_t times, loop_body body, struct walker* walker) {
  bpf_loop(times, body, walker, 0);
}

INLINE uint32_t frame_limit(void) { return TS_MAX_FRAMES; }
INLINE uint64_t clock_ns(void) { return bpf_ktime_get_ns(); }

// Each frame asks, and a hash map would take as long as reading it. Code that is forgotten, also in
// a race between CPUs, is only sent again.
INLINE struct code_set* set_of_code(const struct walk* w) {
  const uint32_t index = w->code_key % CODE_SETS;
  return bpf_map_lookup_elem(&known_code, &index);
}

INLINE bool is_code_known(struct walk* w) {
  const struct code_set* set = set_of_code(w);
  if (set == NULL) return false;
  for (int i = 0; i < CODE_WAYS; ++i) {
    if (set->keys[i] == w->code_key) return true;
  }
  return false;
}

INLINE void sign_code(struct walk* w) {
  w->code.pid = w->event.report.process.pid;
  w->code.identity = w->event.report.process.identity;
  w->code.kind = TS_CODE;
}

INLINE bool send_code(struct walk* w, uint64_t size) {
  if (bpf_ringbuf_output(&ring, &w->code, size, BPF_RB_NO_WAKEUP) != 0) return false;
  struct code_set* set = set_of_code(w);
  if (set == NULL) return true;
  for (int i = CODE_WAYS - 1; i > 0; --i) set->keys[i] = set->keys[i - 1];
  set->keys[0] = w->code_key;
  return true;
}

static long copy_stack_page(uint32_t index, struct scratch** scratch) {
  (void)index;
  struct scratch* s = *scratch;
  uint64_t used = s->stack_bytes;
  const uint64_t from = s->walk.stack_pointer + used;
  uint64_t size = PAGE_BYTES - from % PAGE_BYTES;
  if (size > s->stack_end - from) size = s->stack_end - from;
  PIN(used);
  PIN(size);
  if (size == 0 || size > PAGE_BYTES || used > TS_MAX_STACK_BYTES - PAGE_BYTES) return STOP;
  // A page inside a large frame may never have been touched. It is left as zeros.
  read_target(&s->walk, &s->capture.stack[used], size, from);
  s->stack_bytes += size;
  return GO_ON;
}

// Its kernel frames are there already.
ERRAND bool send_capture(const struct visit* visit, struct scratch* s) {
  struct ts_capture* capture = &s->capture;
  capture->kind = TS_CAPTURE;
  capture->pid = s->walk.event.report.process.pid;
  capture->tid = s->walk.event.report.tid;
  capture->time_ns = visit->now;
  // The C library puts a thread's descriptor above its stack. The first thread's is elsewhere.
  s->stack_end = s->walk.thread_pointer > s->walk.stack_pointer ? s->walk.thread_pointer
                                                                : visit->task->mm->start_stack;
  if (s->walk.stack_pointer == 0) s->stack_end = 0;
  s->stack_bytes = 0;
  struct scratch* context = s;
  bpf_loop(TS_MAX_STACK_BYTES / PAGE_BYTES, copy_stack_page, (void*)&context, 0);
  uint64_t used = s->stack_bytes;
  PIN(used);
  return used <= TS_MAX_STACK_BYTES &&
         bpf_ringbuf_output(&ring, capture, offsetof(struct ts_capture, stack) + used,
                            BPF_RB_NO_WAKEUP) == 0;
}

ERRAND void prepare_walk(const struct visit* visit, struct scratch* s) {
  struct walk* w = &s->walk;
  const struct ts_process* process = &visit->thread->process;
  read_registers(visit->task, s->capture.registers);
  read_call(visit->task, s->capture.registers, &w->event);
  bpf_get_current_comm(w->event.name, sizeof w->event.name);
  w->event.task_state = visit->thread->task_state;
  w->event.state_count = 0;
  w->stack_pointer = s->capture.registers[STACK_POINTER];
  // The kernel's own workers in a process, as for io_uring, have a copy of their creator's pointer.
  w->thread_pointer = w->stack_pointer == 0 ? 0 : thread_pointer_of(visit->task);
  w->code_salt = ts_mix(ts_mix(process->identity, visit->control->code_epoch),
                        process->began_ns + process->pid);
}

// Returns the size of the event, or 0 if the ring is full.
INLINE uint64_t read_stack(const struct visit* visit, struct scratch* s) {
  struct walk* w = &s->walk;
  struct ts_report* report = &w->event.report;
  struct walker walker = {w, bpf_map_lookup_elem(&programs, &report->process.identity)};
  report->sight = TS_UNKNOWN_PROGRAM;
  if (walker.program == NULL) return sizeof *report;
  report->sight = TS_NO_MEMORY;
  if (!has_own_memory(visit->task)) return sizeof *report;
  prepare_walk(visit, s);
  const uint64_t frame_count = walk_thread(&walker, &visit->thread->bindings);
  if (w->is_code_unsent || (visit->control->native && !send_capture(visit, s))) return 0;
  report->sight = w->is_search_put_off && frame_count == 0 ? TS_UNSEEN : TS_WALKED;
  return offsetof(struct ts_event, frames) + frame_count * sizeof(struct ts_frame);
}

INLINE bool send_event(const struct visit* visit, struct scratch* s, uint32_t cause) {
  struct ts_event* event = &s->walk.event;
  write_report(&event->report, visit->thread, visit->now, cause);
  uint64_t size = read_stack(visit, s);
  const bool is_filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > visit->control->wake_bytes;
  PIN(size);
  if (size == 0 || size > sizeof *event ||
      bpf_ringbuf_output(&ring, event, size, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
    return false;
  note_sent(visit->thread);
  return true;
}
