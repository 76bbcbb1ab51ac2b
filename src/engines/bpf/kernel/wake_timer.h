#pragma once

// Linux may end a sleep early, at any timer's interrupt that falls within the sleep's slack. Ours
// are such interrupts. So a thread tends to wake just after one, and the CPU's timer would find it
// at the same points of its work each time. For a while after such a sleep, it is sampled by a
// second timer instead, which starts at a random moment.

#include "engines/bpf/kernel/threads.h"

enum {
  MONOTONIC_CLOCK = 1,
  HARMLESS_SLACK = 16,  // up to one part in this of a period
  // Slack is this part of a poll's timeout, or the thread's own setting if that is more.
  SLACK_SHARE = 1000,
  SLACK_SHARE_WHEN_NICE = 200,
  PRIORITY_OF_NICE_0 = 120,
  PERIODS_IN_STEP = 16,  // by then the CPU's timer, whose rate varies, has drifted off
  PERIODS_PER_START = 2,
  LONGEST_CREDIT_NS = 1000000000,
  MOST_MISSES = 3,
  RESPITE_SECONDS = 10,
};

struct wake_timer {
  struct bpf_timer timer;
  uint64_t due_ns;      // 0 while it is not running
  uint64_t paid_at_ns;  // when its starts so far will have been paid for
  uint32_t misses;      // in a row
};

// One for each CPU. Before Linux 7.0, neither a raw tracepoint nor a perf event may use this map.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __type(key, uint32_t);
  __type(value, struct wake_timer);
  __uint(max_entries, 1);
} wake_timers SEC(".maps");

INLINE bool has_just_woken(const struct visit* visit) {
  return visit->now < visit->thread->in_step_until_ns;
}

INLINE void start_wake_timer(const struct visit* visit, struct wake_timer* wake, uint64_t due_ns) {
  if (wake->paid_at_ns < visit->now) wake->paid_at_ns = visit->now;
  wake->paid_at_ns += PERIODS_PER_START * visit->control->period_ns;
  wake->due_ns = due_ns;
  const uint64_t now = own_time(visit);
  if (bpf_timer_start(&wake->timer, due_ns > now ? due_ns - now : 0, 0) == 0) return;
  wake->due_ns = visit->thread->in_step_until_ns = 0;
}

// The longer the sleep, the more debt it may add to. So the most misleading ones are served first.
INLINE bool deserves_wake_timer(const struct visit* visit, const struct wake_timer* wake) {
  const struct ts_thread* thread = visit->thread;
  if (thread->left_ns == 0 || (thread->task_state & TASK_INTERRUPTIBLE) == 0) return false;
  const uint64_t slept = visit->now - thread->left_ns;
  const uint64_t harmless = visit->control->period_ns / HARMLESS_SLACK;
  const uint64_t share =
      visit->task->static_prio > PRIORITY_OF_NICE_0 ? SLACK_SHARE_WHEN_NICE : SLACK_SHARE;
  if (slept / share <= harmless && visit->task->timer_slack_ns <= harmless) return false;
  return wake->paid_at_ns <= visit->now + (slept < LONGEST_CREDIT_NS ? slept : LONGEST_CREDIT_NS);
}

// Its task is about to get the CPU.
INLINE void welcome(const struct visit* visit, struct wake_timer* wake) {
  const uint64_t period = visit->control->period_ns;
  if (deserves_wake_timer(visit, wake))
    visit->thread->in_step_until_ns = visit->now + PERIODS_IN_STEP * period;
  else if (!has_just_woken(visit) || wake->due_ns != 0)
    return;
  start_wake_timer(visit, wake, visit->now + random_part_of(period));
}

// Under PREEMPT_RT or a flood of packets, a thread of the kernel's runs such timers.
INLINE bool is_in_timers_thread(const struct visit* visit) {
  char name[16];
  if (visit->task->mm != NULL || bpf_get_current_comm(name, sizeof name) != 0) return false;
  return name[0] == 'k' &&
         ((name[1] == 's' && name[2] == 'o') || (name[1] == 't' && name[2] == 'i'));
}

// Runs as a soft interrupt, and leaves the sample to the hook that follows it.
static int on_wake_timer(void* map, const uint32_t* cpu, struct wake_timer* wake) {
  (void)map;
  struct visit visit;
  const uint64_t asked_ns = wake->due_ns;
  wake->due_ns = 0;
  if (!begin_visit(&visit)) return 0;
  visit.now = own_time(&visit);
  // Where it does not interrupt the thread, the CPU's timer is the lesser evil.
  if (*cpu != bpf_get_smp_processor_id() || is_in_timers_thread(&visit)) {
    if (++wake->misses >= MOST_MISSES)
      wake->paid_at_ns = visit.now + (uint64_t)RESPITE_SECONDS * LONGEST_CREDIT_NS;
    return 0;
  }
  wake->misses = 0;
  visit.thread = followed(visit.task);
  if (visit.thread == NULL || !has_just_woken(&visit)) return 0;
  const uint64_t period = visit.control->period_ns;
  // A start can cross the expiry before it, which has then cleared its time.
  const uint64_t due_ns = asked_ns != 0 ? asked_ns : visit.now;
  const uint64_t periods = visit.now > due_ns ? (visit.now - due_ns) / period + 1 : 1;
  visit.thread->unsampled_ns += periods * period;
  start_wake_timer(&visit, wake, due_ns + periods * period);
  visit.cpu->has_wake_tick = true;
  return 0;
}
