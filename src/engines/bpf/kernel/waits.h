#pragma once

// Times off the CPUs, and which of them are worth a walk.
//
// Each CPU has a budget for those walks. Within it, every leaving is walked. Beyond it, ticks get
// rarer and weigh more, and only an absence that holds one needs its stack. The stride is set
// before the absence begins, and the ticks fall at random, so no stack is favoured.

#include "engines/bpf/kernel/maps.h"

enum {
  WAIT_SHARE = 200,         // walks of waits may take one part in this of a CPU's time
  RECORDER_COST_NS = 3000,  // of an event, beside its walk
  CREDIT_NS = 1 << 28,      // a CPU may spend the share of so long at once
  DOUBLING_NS = 1 << 23,    // of further debt, for each doubling of the stride
  MOST_DOUBLINGS = 12,
  HORIZON_FACTOR = 2,
  FORGETTING = 256,  // absences at a site, after which a long one is mostly forgotten
  LONG_ABSENCE_NS = 10000000,
  WAKING_NS = 10000,
  REST_FACTOR = 2,  // a walk and the rest after it last so many times the walk
};

INLINE void charge_walk(const struct visit* visit, uint64_t spent_ns) {
  struct ts_cpu* cpu = visit->cpu;
  const uint64_t latest = visit->now + CREDIT_NS + (uint64_t)DOUBLING_NS * MOST_DOUBLINGS;
  if (cpu->paid_at_ns < visit->now) cpu->paid_at_ns = visit->now;
  cpu->paid_at_ns += (spent_ns + RECORDER_COST_NS) * WAIT_SHARE;
  if (cpu->paid_at_ns > latest) cpu->paid_at_ns = latest;
}

INLINE uint64_t run_delay_of(struct task_struct* task) {
  return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

INLINE uint32_t* longest_absence(struct ts_thread* thread) {
  uint64_t site = thread->site;
  PIN(site);
  return &thread->longest_absence_ns[site % TS_SITES];
}

// Without a hook at arrivals, the stack is gone by the time that an absence is known to hold a
// tick. So those are walked that may well reach the next one. A tick in any other is lost.
INLINE bool may_reach_tick(const struct visit* visit) {
  const uint64_t longest = *longest_absence(visit->thread);
  return longest == 0 || visit->thread->next_tick_ns - visit->now <= HORIZON_FACTOR * longest;
}

INLINE void set_stride(const struct visit* visit, uint32_t wanted) {
  const struct ts_control* control = visit->control;
  struct ts_thread* thread = visit->thread;
  const uint32_t stride = wanted < control->longest_stride ? wanted : control->longest_stride;
  if (stride == thread->stride && visit->now <= thread->next_tick_ns) return;
  thread->stride = stride;
  if (is_sampling(visit))
    thread->next_tick_ns = ts_tick_time(control, stride, ts_tick_from(control, stride, visit->now));
}

// True if it should be walked now.
INLINE bool begin_absence(const struct visit* visit, uint32_t task_state) {
  const struct ts_control* control = visit->control;
  struct ts_thread* thread = visit->thread;
  thread->left_ns = visit->now;
  thread->delay_ns_at_leaving = run_delay_of(visit->task);
  thread->task_state = task_state;
  thread->is_absence_told = false;
  if (!control->sees_arrivals) thread->site = site_of(visit->task) >> 32;

  const int64_t debt_ns = (int64_t)(visit->cpu->paid_at_ns - visit->now) - CREDIT_NS;
  set_stride(visit, debt_ns <= 0 ? 1 : 1U << ((uint64_t)debt_ns / DOUBLING_NS % 16));
  if (debt_ns <= 0) return true;
  return !control->sees_arrivals && visit->now >= thread->rest_until_ns && may_reach_tick(visit);
}

// A walk on a spare CPU that was over well before the thread came back has held nobody up.
INLINE bool has_slept_through_walk(const struct ts_thread* thread, uint64_t length) {
  const uint64_t spent = (thread->rest_until_ns - thread->left_ns) / REST_FACTOR;
  return thread->is_absence_told && thread->has_left_cpu_spare && length > spent + WAKING_NS &&
         length > spent + spent / 4;
}

// True if it holds a tick, and its stack has not been sent.
INLINE bool end_absence(const struct visit* visit, uint64_t switched_ns) {
  const struct ts_control* control = visit->control;
  struct ts_thread* thread = visit->thread;
  const uint64_t left = thread->left_ns;
  const uint64_t length = switched_ns > left ? switched_ns - left : 0;
  const uint64_t arrived = left + length;
  if (has_slept_through_walk(thread, length)) thread->rest_until_ns = 0;
  thread->left_ns = 0;
  if (!control->sees_arrivals) {
    uint32_t* longest = longest_absence(thread);
    *longest -= *longest / FORGETTING;
    if (length > *longest) *longest = length < LONG_ABSENCE_NS ? length : LONG_ABSENCE_NS;
  }
  if (arrived <= thread->next_tick_ns && !thread->is_absence_told) return false;

  const uint64_t stride = length < ts_sure_length_ns(control, thread->stride) ? thread->stride : 1;
  const uint64_t weight = ts_weight_between(control, stride, left, arrived);
  if (weight == 0 && !thread->is_absence_told) return false;
  if (thread->absence.arrived_ns != 0) {
    thread->lost_ticks += weight;
    thread->lost_to_ring += weight;
    return false;
  }
  // Of a thread that has just been taken up, it is not known when it was woken.
  const uint64_t delay = thread->delay_ns_at_leaving == NEVER_LEFT
                             ? 0
                             : run_delay_of(visit->task) - thread->delay_ns_at_leaving;
  thread->absence =
      (struct ts_absence){left, delay < length ? arrived - delay : left, arrived, stride};
  return !thread->is_absence_told;
}
