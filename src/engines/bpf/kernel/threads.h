#pragma once

// Which threads are followed, and the reports of them that need no walk.

#include "engines/bpf/kernel/maps.h"

INLINE struct ts_thread* followed(const void* task) {
  const uint64_t key = (uint64_t)task;
  return bpf_map_lookup_elem(&threads, &key);
}

INLINE uint64_t random_part_of(uint64_t whole) {
  return (bpf_get_prandom_u32() >> 16) * whole >> 16;
}

INLINE void give_tid(struct ts_thread* thread, const void* task, uint32_t tid) {
  const uint64_t key = (uint64_t)task;
  thread->tid = tid;
  bpf_map_update_elem(&tasks, &thread->tid, &key, BPF_ANY);
}

// Another thread may have it already: it is free before the last switch, and an exec swaps two.
INLINE void give_up_tid(const struct visit* visit) {
  const uint64_t* owner = bpf_map_lookup_elem(&tasks, &visit->thread->tid);
  if (owner != NULL && *owner == (uint64_t)visit->task)
    bpf_map_delete_elem(&tasks, &visit->thread->tid);
}

INLINE struct ts_thread* add_thread(const struct visit* visit, struct task_struct* task,
                                    const struct ts_process* process, uint64_t left_ns) {
  static const struct ts_thread fresh = {
      .delay_ns_at_leaving = NEVER_LEFT, .task_state = TASK_INTERRUPTIBLE, .stride = 1};
  const uint64_t key = (uint64_t)task;
  bpf_map_update_elem(&threads, &key, &fresh, BPF_NOEXIST);
  struct ts_thread* thread = followed(task);
  if (thread == NULL) {
    ++visit->cpu->unfollowed;
    return NULL;
  }
  thread->process = *process;
  thread->left_ns = left_ns;
  // So that a thread has its fair chance of a tick, however short its life.
  thread->unsampled_ns = random_part_of(visit->control->period_ns);
  give_tid(thread, task, id_of(task, &visit->control->viewpoint));
  return thread;
}

// This is all that runs for a task that is not followed.
INLINE bool find_thread(struct visit* visit) {
  struct task_struct* task = visit->task;
  visit->thread = followed(task);
  if (visit->thread != NULL) return true;
  if (task->mm == NULL) return false;
  const struct ts_viewpoint* viewpoint = &visit->control->viewpoint;
  const uint32_t pid =
      viewpoint->pid_level == 0 ? (uint32_t)task->tgid : id_of(task->group_leader, viewpoint);
  const struct ts_adoption* adoption = bpf_map_lookup_elem(&adoptions, &pid);
  if (adoption == NULL) return false;
  // One that is younger than the request has only got the same pid.
  const uint64_t born_ns = task->group_leader->start_time + viewpoint->clock_offset_ns;
  if ((int64_t)(born_ns - adoption->since_ns) > 0) return false;
  const struct ts_process process = {adoption->identity, 0, task->mm->start_stack, pid, 0};
  visit->thread = add_thread(visit, task, &process, adoption->since_ns);
  return visit->thread != NULL;
}

INLINE void forget_thread(const struct visit* visit) {
  const uint64_t key = (uint64_t)visit->task;
  give_up_tid(visit);
  bpf_map_delete_elem(&threads, &key);
}

INLINE void write_report(struct ts_report* report, const struct ts_thread* thread, uint64_t now,
                         uint32_t cause) {
  report->kind = TS_EVENT;
  report->cause = cause;
  report->sight = TS_UNSEEN;
  report->tid = thread->tid;
  report->process = thread->process;
  report->time_ns = now;
  report->sequence = thread->sequence + 1;
  report->lost_ticks = thread->lost_ticks;
  report->lost_to_ring = thread->lost_to_ring;
  report->touched_pages = thread->touched_pages;
  report->absence = thread->absence;
}

INLINE void note_sent(struct ts_thread* thread) {
  ++thread->sequence;
  thread->lost_ticks = thread->lost_to_ring = 0;
  thread->absence.arrived_ns = 0;
}

INLINE void send_report(struct ts_thread* thread, uint64_t now, uint32_t cause, bool is_urgent) {
  struct ts_report* report = bpf_ringbuf_reserve(&ring, sizeof *report, 0);
  if (report == NULL) return;
  write_report(report, thread, now, cause);
  note_sent(thread);
  bpf_ringbuf_submit(report, is_urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}
