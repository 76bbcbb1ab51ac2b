#pragma once

// What the kernel's side of the bpf engine, which is C, shares with ours.
// NOLINTBEGIN(modernize-*,readability-identifier-naming): C has no other way to say it

#include "cpython/walk/types.h"

enum {
  TS_SITES = 8,  // places at which a thread blocks, told apart by a hash of its registers
};

struct ts_control {
  uint64_t start_ns;  // nothing is sampled while this is 0
  uint64_t period_ns;
  uint64_t timer_ns;       // of CPU time between a thread's interrupts
  uint64_t code_epoch;     // a new one makes the kernel describe every code object again
  uint64_t wake_bytes;     // in the ring, at which we are woken early
  uint32_t pid_namespace;  // ours; 0 for the initial one
  uint32_t own_pid;
  uint32_t native;
};

// A time off the CPUs. The start is 0 if it was before the thread's first event.
struct ts_absence {
  uint64_t left_ns;
  uint64_t woken_ns;
  uint64_t arrived_ns;  // 0 if there is no absence to tell of
};

// An event with neither only tells of an absence, a loss or a new thread.
enum ts_event_cause {
  TS_TICK = 1,     // the stack is a sample of time on a CPU
  TS_LEAVING = 2,  // the thread leaves its CPU, and the stack stands until the next event
};

struct ts_event {
  uint32_t kind;
  uint32_t cause;
  uint32_t pid;
  uint32_t tid;
  uint32_t parent_pid;
  uint32_t task_state;
  uint64_t identity;  // of its program: the first half of the random bytes that its exec was given
  uint64_t time_ns;
  uint64_t sequence;
  uint64_t lost_ticks;
  uint64_t lost_to_ring;      // of those
  uint64_t leavings;          // since the last event
  struct ts_absence absence;  // that ended since the last event
  int64_t call;
  uint64_t call_arguments[4];
  char name[16];
  uint32_t is_walked;  // false while the program is not known to run Python
  uint32_t state_count;
  struct ts_state states[TS_MAX_STATES];  // innermost interpreter first
  struct ts_frame frames[TS_MAX_FRAMES];  // only the used ones are sent
};

struct ts_thread {
  uint64_t born_ns;  // with `execs`, tells it from an earlier owner of its tid
  uint64_t execs;
  uint64_t identity_at;
  uint64_t sequence;  // of its last event
  uint64_t switches;

  uint64_t left_ns;  // 0 while it is on a CPU
  uint64_t run_ns_at_leaving;
  uint64_t delay_ns_at_leaving;
  uint64_t is_absence_told;
  uint32_t site;                          // of its last leaving
  uint32_t longest_absence_ns[TS_SITES];  // of late
  int64_t walk_budget_ns;
  uint64_t budget_time_ns;

  uint64_t counted_until_ns;  // its time on a CPU up to here is in `unsampled_ns`
  uint64_t unsampled_ns;
  uint64_t rest_until_ns;

  uint64_t lost_ticks;  // these wait for an event that fits in the ring
  uint64_t lost_to_ring;
  uint64_t leavings;
  struct ts_absence absence;

  struct ts_bindings bindings;
};

// Time off the CPUs is counted in ticks, one at a random moment in each period.
static inline uint64_t ts_tick_time(const struct ts_control* control, uint64_t tick) {
  return control->start_ns + tick * control->period_ns +
         ts_mix(ts_mix(control->start_ns, tick), 0) % control->period_ns;
}

// The first tick at or after a moment.
static inline uint64_t ts_tick_from(const struct ts_control* control, uint64_t time_ns) {
  if (time_ns <= control->start_ns) return 0;
  const uint64_t tick = (time_ns - control->start_ns) / control->period_ns;
  return ts_tick_time(control, tick) < time_ns ? tick + 1 : tick;
}

// NOLINTEND(modernize-*,readability-identifier-naming)
