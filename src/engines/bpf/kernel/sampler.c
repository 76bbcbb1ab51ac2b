// Runs inside the kernel, in a thread of the target: at each interrupt of that thread's CPU timer,
// and each time that it leaves a CPU. docs/engines.md explains how the two add up to wall time.

#include <linux/bpf.h>

#include "engines/bpf/abi.h"

typedef struct ts_event walk_event;
#include "cpython/walk/walk_thread.h"
#include "engines/bpf/kernel/task.h"

// The helpers that read memory are only for programs that may be used under the GPL.
const char licence[] SEC("license") = "Dual MIT/GPL";

enum {
  PAGE_BYTES = 4096,
  MOST_TICKS_OWED = 3,        // a timer that is later than this has lost samples
  LEAVING_SHARE = 50,         // walks at leaving may take a fiftieth of a thread's time...
  LEAVING_BURST_NS = 500000,  // ...and this much at once
  HORIZON_FACTOR = 2,
  FORGETTING = 256,  // absences at a site, after which a long one is mostly forgotten
  LONG_ABSENCE_NS = 10000000,
};

struct scratch {
  uint64_t stack_end;
  uint64_t stack_bytes;
  uint64_t is_new;  // the thread, or its program
  struct ts_thread new_thread;
  struct walk walk;
  struct ts_capture capture;
};

#define MAP(name, kind, key_type, value_type, entries) \
  struct {                                             \
    __uint(type, kind);                                \
    __uint(key_size, sizeof(key_type));                \
    __uint(value_size, sizeof(value_type));            \
    __uint(max_entries, entries);                      \
  } name SEC(".maps")

MAP(control_map, BPF_MAP_TYPE_ARRAY, uint32_t, struct ts_control, 1);
MAP(clock_offset, BPF_MAP_TYPE_ARRAY, uint32_t, uint64_t, 1);  // from the scheduler's clock to ours
MAP(scratches, BPF_MAP_TYPE_ARRAY, uint32_t, struct scratch, 1);  // one for each CPU
// These are allocated in advance: the scheduler's lock is held while we run.
MAP(programs, BPF_MAP_TYPE_HASH, uint64_t, struct ts_program, 2048);
MAP(threads, BPF_MAP_TYPE_LRU_HASH, uint32_t, struct ts_thread, 32768);
MAP(known_code, BPF_MAP_TYPE_LRU_HASH, uint64_t, uint8_t, 32768);
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

INLINE bool read_target(struct walk* w, void* to, uint32_t size, uint64_t from) {
  (void)w;
  return bpf_probe_read_user(to, size, (const void*)from) == 0;
}

INLINE void repeat(uint32_t times, loop_body body, struct walker* walker) {
  bpf_loop(times, body, walker, 0);
}

INLINE uint32_t frame_limit(void) { return TS_MAX_FRAMES; }
INLINE uint64_t clock_ns(void) { return bpf_ktime_get_ns(); }

INLINE bool is_code_known(struct walk* w) {
  return bpf_map_lookup_elem(&known_code, &w->code_key) != NULL;
}

INLINE void sign_code(struct walk* w) {
  w->code.pid = w->event.pid;
  w->code.parent_pid = w->event.parent_pid;
  w->code.identity = w->event.identity;
  w->code.kind = TS_CODE;
}

INLINE bool send_code(struct walk* w, uint64_t size) {
  if (bpf_ringbuf_output(&ring, &w->code, size, BPF_RB_NO_WAKEUP) != 0) return false;
  bpf_map_update_elem(&known_code, &w->code.key, &w->code.kind, BPF_ANY);
  return true;
}

struct visit {
  const struct ts_control* control;
  struct task_struct* task;
  struct scratch* scratch;
  struct ts_thread* thread;
  uint64_t now;
};

static long copy_stack_page(uint32_t index, struct visit* visit) {
  (void)index;
  struct scratch* s = visit->scratch;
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

ERRAND bool send_capture(void* context, struct visit* visit) {
  struct scratch* s = visit->scratch;
  struct ts_capture* capture = &s->capture;
  capture->kind = TS_CAPTURE;
  capture->pid = s->walk.event.pid;
  capture->tid = s->walk.event.tid;
  capture->time_ns = visit->now;
  const long kernel_bytes = bpf_get_stack(context, capture->kernel, sizeof capture->kernel, 0);
  capture->kernel_count = kernel_bytes > 0 ? (uint64_t)kernel_bytes / POINTER_BYTES : 0;
  // The C library puts a thread's descriptor above its stack. The first thread's is elsewhere.
  s->stack_end = s->walk.thread_pointer > s->walk.stack_pointer ? s->walk.thread_pointer
                                                                : visit->task->mm->start_stack;
  if (s->walk.stack_pointer == 0) s->stack_end = 0;
  s->stack_bytes = 0;
  bpf_loop(TS_MAX_STACK_BYTES / PAGE_BYTES, copy_stack_page, visit, 0);
  uint64_t used = s->stack_bytes;
  PIN(used);
  return used <= TS_MAX_STACK_BYTES &&
         bpf_ringbuf_output(&ring, capture, offsetof(struct ts_capture, stack) + used,
                            BPF_RB_NO_WAKEUP) == 0;
}

ERRAND void prepare_walk(struct visit* visit) {
  struct walk* w = &visit->scratch->walk;
  uint64_t* registers = visit->scratch->capture.registers;
  read_registers(visit->task, registers);
  read_call(visit->task, registers, &w->event);
  w->stack_pointer = registers[STACK_POINTER];
  // The kernel's own workers in a process, as for io_uring, have a copy of their creator's pointer.
  w->thread_pointer = w->stack_pointer == 0 ? 0 : thread_pointer_of(visit->task);
  w->code_salt = ts_mix(ts_mix(w->event.identity, visit->control->code_epoch),
                        visit->task->group_leader->start_time + w->event.pid);
  w->event.is_walked = true;
}

// Returns the number of frames, or -1 if the ring is full.
INLINE int64_t read_stack(void* context, struct visit* visit) {
  struct walk* w = &visit->scratch->walk;
  struct walker walker = {w, bpf_map_lookup_elem(&programs, &w->event.identity)};
  // Until its exec, the child of a vfork borrows its parent's memory, and runs no Python.
  if (walker.program == NULL || visit->task->mm == visit->task->real_parent->mm) return 0;
  prepare_walk(visit);
  const uint32_t frame_count = walk_thread(&walker, &visit->thread->bindings);
  if (w->is_code_unsent || (visit->control->native && !send_capture(context, visit))) return -1;
  return frame_count;
}

ERRAND void begin_event(struct visit* visit, uint32_t cause) {
  struct ts_thread* thread = visit->thread;
  struct task_struct* task = visit->task;
  struct ts_event* event = &visit->scratch->walk.event;
  visit->scratch->is_new = thread->identity_at == 0;
  if (thread->identity_at == 0) thread->identity_at = find_identity(task);
  event->kind = TS_EVENT;
  event->cause = cause;
  event->parent_pid = id_of(task->real_parent->group_leader, visit->control->pid_namespace);
  event->task_state = task->__state;
  read_target(&visit->scratch->walk, &event->identity, sizeof event->identity, thread->identity_at);
  event->time_ns = visit->now;
  event->sequence = thread->sequence + 1;
  event->lost_ticks = thread->lost_ticks;
  event->lost_to_ring = thread->lost_to_ring;
  event->leavings = thread->leavings;
  event->absence = thread->absence;
  event->is_walked = event->state_count = 0;
  bpf_get_current_comm(event->name, sizeof event->name);
}

INLINE bool send_event(void* context, struct visit* visit, uint32_t cause) {
  struct ts_thread* thread = visit->thread;
  struct ts_event* event = &visit->scratch->walk.event;

  begin_event(visit, cause);

  uint64_t frame_count = cause == 0 ? 0 : read_stack(context, visit);
  PIN(frame_count);
  if (frame_count > TS_MAX_FRAMES) return false;
  // A new program should be searched for Python at once, and a new child while it lives.
  const bool is_urgent = (visit->scratch->is_new && event->pid == event->tid) ||
                         bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > visit->control->wake_bytes;
  if (bpf_ringbuf_output(&ring, event,
                         offsetof(struct ts_event, frames) + frame_count * sizeof(struct ts_frame),
                         is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) != 0)
    return false;
  ++thread->sequence;
  thread->lost_ticks = thread->lost_to_ring = thread->leavings = 0;
  thread->absence.arrived_ns = 0;
  return true;
}

INLINE uint64_t run_delay_of(struct task_struct* task) {
  return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

// Nothing tells a thread that it has arrived on a CPU, so its next event looks back.
INLINE uint64_t arrival_of(const struct visit* visit, uint64_t scheduler_offset) {
  struct task_struct* task = visit->task;
  const struct ts_thread* thread = visit->thread;
  const uint64_t earliest = thread->left_ns != 0 ? thread->left_ns : visit->control->start_ns;
  if (bpf_core_field_exists(task->sched_info) && scheduler_offset != 0) {
    const uint64_t noted = task->sched_info.last_arrival + scheduler_offset;
    if (noted > visit->now) return visit->now;
    if (noted > earliest) return noted;
    if (thread->left_ns == 0) return earliest;
  }
  // Some kernels keep no note of arrivals, and others miss one now and then.
  const uint64_t run = thread->left_ns != 0 ? task->se.sum_exec_runtime - thread->run_ns_at_leaving
                                            : visit->control->timer_ns / 2;
  return run < visit->now - earliest ? visit->now - run : earliest;
}

INLINE uint32_t* longest_absence(struct ts_thread* thread) {
  uint64_t site = thread->site;
  PIN(site);
  return &thread->longest_absence_ns[site % TS_SITES];
}

ERRAND void end_absence(struct visit* visit, uint64_t scheduler_offset) {
  struct ts_thread* thread = visit->thread;
  const uint64_t left = thread->left_ns;
  const uint64_t arrived = arrival_of(visit, scheduler_offset);
  const uint64_t delay = left != 0 ? run_delay_of(visit->task) - thread->delay_ns_at_leaving : 0;
  const uint64_t ticks = ts_tick_from(visit->control, arrived) - ts_tick_from(visit->control, left);
  if (thread->absence.arrived_ns != 0) {
    thread->lost_ticks += ticks;
    thread->lost_to_ring += ticks;
  } else if (thread->is_absence_told || ticks != 0) {
    thread->absence =
        (struct ts_absence){left, delay < arrived - left ? arrived - delay : left, arrived};
  }
  if (left != 0) {
    uint32_t* longest = longest_absence(thread);
    const uint64_t length = arrived - left < LONG_ABSENCE_NS ? arrived - left : LONG_ABSENCE_NS;
    *longest -= *longest / FORGETTING;
    if (length > *longest) *longest = length;
  }
  thread->left_ns = 0;
  thread->counted_until_ns = arrived;
}

// Whether an absence will hold a tick is not known until it is over, and then its stack is gone. So
// each is walked, within a budget; beyond that, only those that may well reach the next tick.
ERRAND bool is_worth_a_walk(struct visit* visit) {
  struct ts_thread* thread = visit->thread;
  thread->site = site_of(visit->task) >> 32;
  thread->walk_budget_ns += (int64_t)((visit->now - thread->budget_time_ns) / LEAVING_SHARE);
  thread->budget_time_ns = visit->now;
  if (thread->walk_budget_ns > LEAVING_BURST_NS) thread->walk_budget_ns = LEAVING_BURST_NS;
  const uint64_t next_tick = ts_tick_time(visit->control, ts_tick_from(visit->control, visit->now));
  return thread->walk_budget_ns > 0 ||
         (next_tick - visit->now <= (uint64_t)HORIZON_FACTOR * *longest_absence(thread) &&
          visit->now >= thread->rest_until_ns);
}

// The timer runs a little faster than the rate, so that a periodic program can't fall into step.
// It stands still during a switch, so what it falls behind by is the time spent in leaving.
INLINE bool is_tick_due(struct visit* visit, bool is_leaving) {
  struct ts_thread* thread = visit->thread;
  const uint64_t period = visit->control->period_ns;
  const uint64_t owed = thread->unsampled_ns / period;
  if (owed < (is_leaving ? 2 : 1) || visit->now < thread->rest_until_ns) return false;
  const uint64_t lost = owed > MOST_TICKS_OWED ? owed - 1 : 0;
  thread->lost_ticks += lost;
  thread->unsampled_ns -= (lost + 1) * period;
  return true;
}

ERRAND struct ts_thread* thread_of(struct visit* visit) {
  struct task_struct* task = visit->task;
  const uint32_t* tid = &visit->scratch->walk.event.tid;
  struct ts_thread* thread = bpf_map_lookup_elem(&threads, tid);
  if (thread == NULL || thread->born_ns != task->start_time) {
    struct ts_thread* fresh = &visit->scratch->new_thread;  // all else in it stays zero
    fresh->born_ns = task->start_time;
    fresh->unsampled_ns = bpf_get_prandom_u32() * (visit->control->period_ns >> 8) >> 24;
    fresh->is_absence_told = true;
    bpf_map_update_elem(&threads, tid, fresh, BPF_ANY);
    thread = bpf_map_lookup_elem(&threads, tid);
  }
  if (thread != NULL && thread->execs != task->self_exec_id) {
    thread->execs = task->self_exec_id;
    thread->identity_at = thread->bindings.count = 0;
  }
  return thread;
}

INLINE void visit_thread(void* context, bool is_leaving) {
  const uint32_t only = 0;
  const uint32_t cpu = bpf_get_smp_processor_id();
  struct visit visit = {bpf_map_lookup_elem(&control_map, &only), bpf_get_current_task_btf(),
                        bpf_map_lookup_elem(&scratches, &cpu), NULL, clock_ns()};
  uint64_t* offset = bpf_map_lookup_elem(&clock_offset, &only);
  if (visit.control == NULL || visit.scratch == NULL || offset == NULL) return;
  struct task_struct* task = visit.task;
  struct ts_event* event = &visit.scratch->walk.event;
  event->tid = id_of(task, visit.control->pid_namespace);
  event->pid = id_of(task->group_leader, visit.control->pid_namespace);
  // At a leaving the scheduler has just read its clock. An interrupt makes do with our own last
  // one.
  uint64_t scheduler_offset = *offset;
  if (is_leaving && bpf_core_field_exists(task->se.cfs_rq))
    scheduler_offset = visit.now - task->se.cfs_rq->rq->clock;
  if (event->pid == visit.control->own_pid) {
    *offset = scheduler_offset;
    return;
  }
  if (visit.control->start_ns == 0 || visit.now < visit.control->start_ns) return;
  struct ts_thread* thread = visit.thread = thread_of(&visit);
  if (thread == NULL) return;

  // A thread that began while we were attaching may have two sets of perf events.
  const uint64_t switches = task->nvcsw + task->nivcsw;
  if (is_leaving && thread->left_ns != 0 && thread->switches == switches) return;
  thread->switches = switches;
  if (thread->left_ns != 0 || thread->counted_until_ns == 0) end_absence(&visit, scheduler_offset);
  thread->unsampled_ns += visit.now - thread->counted_until_ns;
  thread->counted_until_ns = visit.now;

  uint32_t cause = is_tick_due(&visit, is_leaving) ? TS_TICK : 0;
  if (is_leaving && (is_worth_a_walk(&visit) || cause != 0)) cause |= TS_LEAVING;
  bool is_sent = false;
  if (cause != 0 || thread->absence.arrived_ns != 0 || thread->identity_at == 0) {
    is_sent = send_event(context, &visit, cause);
    const uint64_t spent = clock_ns() - visit.now;
    // However deep the stack and high the rate, the thread runs for as long as it was held.
    thread->rest_until_ns = visit.now + 2 * spent;
    if (is_leaving && thread->walk_budget_ns > 0) thread->walk_budget_ns -= (int64_t)spent;
  }
  if ((cause & TS_TICK) != 0 && !is_sent) {
    ++thread->lost_ticks;
    ++thread->lost_to_ring;
  }
  if (is_leaving) {
    ++thread->leavings;
    thread->left_ns = visit.now;
    thread->run_ns_at_leaving = task->se.sum_exec_runtime;
    thread->delay_ns_at_leaving = run_delay_of(task);
    thread->is_absence_told = cause != 0 && is_sent;
  }
}

// One program serves both events, because verifying it is most of the time that starting takes.
SEC("perf_event")
int on_event(uint64_t* context) {
  const uint64_t period = context[SAVED_WORDS];  // it follows the registers
  visit_thread(context, period == 1);
  return 0;  // so that the kernel writes no perf sample of its own
}
