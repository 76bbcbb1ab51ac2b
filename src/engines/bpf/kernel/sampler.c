// Runs inside the kernel: at each interrupt of a CPU's timer, at each context switch, at each fork
// and exec, and for `growth` as pages are touched. docs/bpf.md explains how they add up to wall
// time.
//
// Verifying the walker is most of the time that starting takes, so it is one program, and the hooks
// jump to it. They have no functions of their own, which older kernels forbid beside such a jump.

#include "engines/bpf/kernel/waits.h"
#include "engines/bpf/kernel/wake_timer.h"
#include "engines/bpf/kernel/walk_task.h"

// The helpers that read memory are only for programs that may be used under the GPL.
const char licence[] SEC("license") = "Dual MIT/GPL";

enum { MOST_TICKS_OWED = 3 };  // a timer that is later than this has lost samples

SEC("raw_tp")
int walk(void* context) {
  (void)context;
  struct visit visit;
  struct scratch* scratch = own_scratch();
  if (!begin_visit(&visit) || scratch == NULL) return 0;
  visit.thread = followed(visit.task);
  if (visit.thread == NULL) return 0;
  visit.now = visit.cpu->walk_time_ns;
  const bool is_sent = send_event(&visit, scratch, visit.cpu->walk_cause);

  struct ts_thread* thread = visit.thread;
  const uint32_t cause = visit.cpu->walk_cause;
  const uint64_t spent = own_time(&visit) - visit.now;
  // However deep the stack and high the rate, the thread runs for as long as it was held.
  thread->rest_until_ns = visit.now + REST_FACTOR * spent;
  if ((cause & (TS_LEAVING | TS_ARRIVAL)) != 0) charge_walk(&visit, spent);
  if (cause == TS_GROWTH && is_sent) thread->touched_pages = 0;
  if (cause == TS_LEAVING)
    thread->is_absence_told = is_sent && scratch->walk.event.report.sight >= TS_NO_MEMORY;
  if ((cause & TS_TICK) != 0 && !is_sent) {
    ++thread->lost_ticks;
    ++thread->lost_to_ring;
  }
  if (visit.cpu->phase == BUSY) set_phase(visit.cpu, SETTLED);
  return 0;
}

INLINE void order_walk(void* context, const struct visit* visit, uint32_t cause,
                       uint32_t own_frames) {
  visit->cpu->walk_time_ns = visit->now;
  visit->cpu->walk_cause = cause;
  struct scratch* scratch = visit->control->native ? own_scratch() : NULL;
  if (scratch == NULL) return;
  struct ts_capture* capture = &scratch->capture;
  const long bytes = bpf_get_stack(context, capture->kernel, sizeof capture->kernel, own_frames);
  capture->kernel_count = bytes > 0 ? (uint64_t)bytes / POINTER_BYTES : 0;
}

// The stack of a tracepoint begins with its program, and the function that runs that.
INLINE void walk_now(void* context, const struct visit* visit, uint32_t cause) {
  order_walk(context, visit, cause, 2);
  bpf_tail_call(context, &walker_slot, 0);
}

// The timer runs a little faster than the rate, so that a periodic program can't fall into step.
INLINE bool take_tick(const struct visit* visit) {
  struct ts_thread* thread = visit->thread;
  const uint64_t period = visit->control->period_ns;
  const uint64_t owed = thread->unsampled_ns / period;
  if (owed == 0 || visit->now < thread->rest_until_ns) return false;
  const uint64_t lost = owed > MOST_TICKS_OWED ? owed - 1 : 0;
  thread->lost_ticks += lost;
  thread->unsampled_ns -= (lost + 1) * period;
  return true;
}

// The interrupts that this one stands for: a late timer skips some.
INLINE uint64_t interrupts_since(const struct visit* visit, uint64_t last_ns) {
  const uint64_t timer = visit->control->timer_ns;
  const uint64_t due = (visit->now - last_ns + timer / 2) / timer;
  const uint64_t in_this_run = (visit->now - visit->cpu->switched_ns) / timer + 1;
  if (last_ns == 0 || due == 0) return 1;
  return due < in_this_run ? due : in_this_run;
}

// A timer has interrupted the thread. True if it should be walked now, and then the CPU is busy.
INLINE bool meet_interrupt(const struct visit* visit) {
  struct ts_cpu* cpu = visit->cpu;
  struct ts_thread* thread = visit->thread;
  if (is_arriving(cpu->phase)) {
    cpu->phase = ARRIVING_WITH_TICK;
    return false;
  }
  if (cpu->phase == BUSY) return false;

  set_phase(cpu, BUSY);
  if (thread->left_ns != 0) end_absence(visit, cpu->switched_ns);
  if (take_tick(visit)) return true;
  if (thread->absence.arrived_ns != 0) send_report(thread, visit->now, 0, false);
  set_phase(cpu, SETTLED);
  return false;
}

// Returns 0, so that the kernel writes no perf sample of its own.
SEC("perf_event")
int on_timer(void* context) {
  struct visit visit;
  if (!begin_visit(&visit)) return 0;
  struct ts_cpu* cpu = visit.cpu;
  const uint64_t last_ns = cpu->interrupted_ns;
  cpu->interrupted_ns = visit.now = own_time(&visit);
  if (!is_sampling(&visit) || !find_thread(&visit) || has_just_woken(&visit)) return 0;
  visit.thread->unsampled_ns += interrupts_since(&visit, last_ns) * visit.control->timer_ns;
  if (meet_interrupt(&visit)) {
    order_walk(context, &visit, TS_TICK, 0);
    cpu->phase = TIMER_ASKS_FOR_WALK;
  }
  return 0;
}

// A program can jump only to one of its own type. This follows a timer's in the same interrupt.
SEC("raw_tp/hrtimer_expire_exit")
int after_timer(void* context) {
  struct ts_cpu* cpu = own_cpu();
  if (cpu == NULL) return 0;
  if (cpu->phase == TIMER_ASKS_FOR_WALK) {
    cpu->phase = SETTLED;
    bpf_tail_call(context, &walker_slot, 0);
    return 0;
  }
  struct visit visit;
  if (!cpu->has_wake_tick || !begin_visit(&visit)) return 0;
  cpu->has_wake_tick = false;
  visit.thread = followed(visit.task);
  visit.now = own_time(&visit);
  if (visit.thread == NULL || !meet_interrupt(&visit)) return 0;
  walk_now(context, &visit, TS_TICK | TS_IN_INTERRUPT);
  set_phase(cpu, SETTLED);
  return 0;
}

SEC("tp_btf/sched_switch")
int before_arrival(const uint64_t* arguments) {
  struct visit visit;
  struct task_struct* next = (struct task_struct*)arguments[2];
  visit.thread = followed(next);
  if (visit.thread == NULL || !begin_visit(&visit)) return 0;
  visit.task = next;
  visit.now = own_time(&visit);
  const uint32_t cpu = bpf_get_smp_processor_id();
  struct wake_timer* wake = bpf_map_lookup_elem(&wake_timers, &cpu);
  if (wake != NULL && is_sampling(&visit)) welcome(&visit, wake);
  return 0;
}

SEC("raw_tp/sched_switch")
int on_leaving(struct bpf_raw_tracepoint_args* context) {
  struct visit visit;
  if (!begin_visit(&visit)) return 0;
  struct ts_cpu* cpu = visit.cpu;
  const uint64_t arrived_ns = cpu->switched_ns;
  cpu->switched_ns = visit.now = own_time(&visit);
  cpu->phase = visit.control->sees_arrivals ? ARRIVING : SETTLED;
  if (!find_thread(&visit)) return 0;

  struct ts_thread* thread = visit.thread;
  const bool is_preempted = (uint8_t)context->args[0] != 0;
  const uint32_t state = is_preempted ? 0 : visit.task->__state;
  if (thread->left_ns != 0 && is_sampling(&visit)) end_absence(&visit, arrived_ns);
  if ((state & TASK_DEAD) != 0) {
    if (thread->sequence != 0 || thread->absence.arrived_ns != 0 ||
        thread->tid == thread->process.pid)
      send_report(thread, visit.now, TS_EXIT, false);
    forget_thread(&visit);
  } else if (begin_absence(&visit, state) && is_sampling(&visit)) {
    thread->has_left_cpu_spare = is_filler((struct task_struct*)context->args[2]);
    walk_now(context, &visit, TS_LEAVING);
  } else if (thread->absence.arrived_ns != 0) {
    send_report(thread, visit.now, 0, false);
  }
  return 0;
}

// From Linux 6.16. It runs in the thread that has arrived, before any code of that thread's own.
SEC("raw_tp/sched_exit_tp")
int on_arrival(void* context) {
  struct visit visit;
  if (!begin_visit(&visit)) return 0;
  struct ts_cpu* cpu = visit.cpu;
  const uint32_t phase = cpu->phase;
  if (!is_arriving(phase)) return 0;
  set_phase(cpu, BUSY);
  visit.now = cpu->switched_ns;
  if (is_sampling(&visit) && find_thread(&visit)) {
    uint32_t cause = visit.thread->left_ns != 0 && end_absence(&visit, visit.now) ? TS_ARRIVAL : 0;
    if (phase == ARRIVING_WITH_TICK && take_tick(&visit)) cause |= TS_TICK;
    if (cause != 0) {
      visit.now = own_time(&visit);
      walk_now(context, &visit, cause);
    }
    if (visit.thread->absence.arrived_ns != 0) send_report(visit.thread, visit.now, 0, false);
  }
  set_phase(cpu, SETTLED);
  return 0;
}

// A page fault raises the count of resident pages, under the page table's lock, and so can't lose
// its CPU here. Whoever completes a batch of the kernel's is charged with all of it.
SEC("raw_tp/rss_stat")
int on_growth(struct bpf_raw_tracepoint_args* context) {
  const uint64_t kind = (uint32_t)context->args[1];
  struct visit visit;
  if ((kind != ANONYMOUS_PAGES && kind != SHARED_PAGES) || !begin_visit(&visit)) return 0;
  const struct mm_struct* mm = (const struct mm_struct*)context->args[0];
  if ((uint64_t)mm != (uint64_t)visit.task->mm || !find_thread(&visit)) return 0;
  struct ts_thread* thread = visit.thread;
  const uint64_t key = ts_mix(ts_mix(thread->process.identity, thread->process.pid), kind);
  const int64_t pages = resident_pages(mm, kind);
  int64_t* known = bpf_map_lookup_elem(&page_counts, &key);
  if (known == NULL) {
    bpf_map_update_elem(&page_counts, &key, &pages, BPF_ANY);
    return 0;
  }
  const int64_t rise = pages - *known;
  *known = pages;
  if (rise <= 0) return 0;
  visit.now = own_time(&visit);
  if (!is_sampling(&visit)) return 0;
  thread->touched_pages += rise;
  if (visit.cpu->phase != SETTLED || visit.now < thread->rest_until_ns) return 0;
  set_phase(visit.cpu, BUSY);
  if (thread->left_ns != 0) end_absence(&visit, visit.cpu->switched_ns);
  walk_now(context, &visit, TS_GROWTH);
  set_phase(visit.cpu, SETTLED);
  return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
  struct visit visit;
  if (!begin_visit(&visit) || !find_thread(&visit)) return 0;
  visit.now = own_time(&visit);
  struct task_struct* child = (struct task_struct*)context->args[1];
  struct ts_process process = visit.thread->process;
  const bool is_process = BPF_CORE_READ(child, tgid) != visit.task->tgid;
  if (is_process) {
    process.began_ns = visit.now;
    process.parent_pid = process.pid;
    process.pid = id_of(child, &visit.control->viewpoint);
    if (BPF_CORE_READ(child, mm) == visit.task->mm) process.identity = 0;
  }
  // Its wait for its first turn has no stack.
  struct ts_thread* thread = add_thread(&visit, child, &process, 0);
  // A child should be looked at while it lives. After a vfork, its exec is about to say so.
  if (thread != NULL && is_process && process.identity != 0)
    send_report(thread, visit.now, 0, true);
  return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(void* context) {
  (void)context;
  struct visit visit;
  if (!begin_visit(&visit) || !find_thread(&visit)) return 0;
  visit.now = own_time(&visit);
  struct ts_thread* thread = visit.thread;
  struct ts_process* process = &thread->process;
  if (thread->left_ns != 0 && is_sampling(&visit)) end_absence(&visit, visit.cpu->switched_ns);
  if (thread->absence.arrived_ns != 0) send_report(thread, visit.now, 0, false);
  process->began_ns = visit.now;
  process->identity = ts_mix(visit.now, process->pid);
  process->stack_start = visit.task->mm->start_stack;
  thread->bindings = (struct ts_bindings){};
  give_up_tid(&visit);
  give_tid(thread, visit.task, process->pid);
  send_report(thread, visit.now, 0, true);  // it should be searched for Python at once
  return 0;
}

// We run this ourselves. It leaves the kernel's time in place of the clocks' offset.
SEC("raw_tp")
int find_viewpoint(void* context) {
  (void)context;
  struct visit visit;
  if (!begin_visit(&visit)) return 0;
  struct task_struct* task = visit.task;
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  const uint64_t level = BPF_CORE_READ(pid, level);
  struct upid* number = number_at(pid, level);
  visit.control->viewpoint =
      (struct ts_viewpoint){bpf_ktime_get_ns(), (uint64_t)BPF_CORE_READ(number, ns), level};
  return 0;
}

// We run this for each CPU. It allocates, which no hook may. Returns 0 or a negative error.
SEC("syscall")
int make_wake_timer(const uint32_t* argument) {
  const uint32_t cpu = *argument;
  struct wake_timer* wake = bpf_map_lookup_elem(&wake_timers, &cpu);
  if (wake == NULL) return 0;
  const long failure = bpf_timer_init(&wake->timer, &wake_timers, MONOTONIC_CLOCK);
  return (int)(failure != 0 ? failure : bpf_timer_set_callback(&wake->timer, on_wake_timer));
}
