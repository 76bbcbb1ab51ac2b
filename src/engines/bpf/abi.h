#pragma once

// What the kernel's side of the bpf engine, which is C, shares with ours. Ids are those of our pid
// namespace, and times those of our CLOCK_MONOTONIC.
// NOLINTBEGIN(modernize-*,readability-identifier-naming): C has no other way to say it

#include "cpython/walk/types.h"

enum {
  TS_SITES = 8,  // places at which a thread blocks, told apart by a hash of its registers
};

// How the kernel sees us.
struct ts_viewpoint {
  uint64_t clock_offset_ns;  // from its clock to ours, which differ in a time namespace
  uint64_t pid_namespace;
  uint64_t pid_level;  // 0 for the initial namespace
};

struct ts_control {
  uint64_t start_ns;  // nothing is sampled while this is 0
  uint64_t period_ns;
  uint64_t timer_ns;    // between the interrupts of a CPU
  uint64_t code_epoch;  // a new one makes the kernel describe every code object again
  uint64_t wake_bytes;  // in the ring, at which we are woken early
  struct ts_viewpoint viewpoint;
  uint32_t longest_stride;
  uint32_t native;
  uint32_t sees_arrivals;  // a hook runs in each thread that arrives on a CPU
};

// One program in one process.
struct ts_process {
  uint64_t identity;     // new at each exec; a fork has its parent's, and a vfork has 0
  uint64_t began_ns;     // at its fork or exec; 0 if it was running when it was adopted
  uint64_t stack_start;  // as /proc/PID/stat shows it while this program runs
  uint32_t pid;
  uint32_t parent_pid;
};

// Asks for a process to be followed. Its threads are taken up as they next run.
struct ts_adoption {
  uint64_t identity;
  uint64_t since_ns;
};

// A time off the CPUs.
struct ts_absence {
  uint64_t left_ns;
  uint64_t woken_ns;
  uint64_t arrived_ns;  // 0 if there is no absence to tell of
  uint64_t stride;      // of the ticks that count it
};

// An event with none of these only tells of an absence, a loss or a new program.
enum ts_event_cause {
  TS_TICK = 1,     // the stack is a sample of time on a CPU
  TS_LEAVING = 2,  // the thread leaves its CPU, and the stack stands until the next event
  TS_ARRIVAL = 4,  // the thread has yet to run, so the stack is that of the event's absence
  TS_EXIT = 8,
  TS_GROWTH = 16,        // the thread is touching a page for the first time
  TS_IN_INTERRUPT = 32,  // its kernel frames go on into the interrupt that took the sample
};

enum ts_sight {
  TS_UNSEEN,
  TS_UNKNOWN_PROGRAM,  // it is not known to run Python
  TS_NO_MEMORY,        // it has given up its memory, or borrows its parent's after a vfork
  TS_WALKED,
};

struct ts_report {
  uint32_t kind;
  uint32_t cause;
  uint32_t sight;
  uint32_t tid;
  struct ts_process process;
  uint64_t time_ns;
  uint64_t sequence;
  uint64_t lost_ticks;
  uint64_t lost_to_ring;      // of those
  uint64_t touched_pages;     // that an event of growth stands for
  struct ts_absence absence;  // that ended since the last event
};

// Only the report is sent, unless the thread was walked.
struct ts_event {
  struct ts_report report;
  int64_t call;
  uint64_t call_arguments[4];
  char name[16];
  uint32_t task_state;  // in which it last left a CPU
  uint32_t state_count;
  struct ts_state states[TS_MAX_STATES];  // innermost interpreter first
  struct ts_frame frames[TS_MAX_FRAMES];  // only the used ones are sent
};

struct ts_thread {
  uint64_t left_ns;  // 0 while it is on a CPU
  uint64_t delay_ns_at_leaving;
  uint64_t next_tick_ns;  // the first after it left, by its stride
  uint32_t task_state;
  uint32_t stride;
  uint32_t is_absence_told;
  uint32_t tid;
  struct ts_absence absence;  // this and the losses wait for an event that fits in the ring
  uint64_t lost_ticks;
  uint64_t lost_to_ring;
  uint64_t sequence;  // of its last event

  struct ts_process process;
  uint64_t unsampled_ns;   // on a CPU
  uint64_t touched_pages;  // since its last event of growth
  uint64_t rest_until_ns;
  uint64_t in_step_until_ns;  // with the CPUs' timers, one of which may have woken it
  struct ts_bindings bindings;

  uint32_t site;                          // of its last leaving
  uint32_t has_left_cpu_spare;            // then
  uint32_t longest_absence_ns[TS_SITES];  // of late
};

struct ts_cpu {
  uint64_t switched_ns;  // when its thread arrived
  uint64_t interrupted_ns;
  uint64_t paid_at_ns;  // when the walks of waits so far will have been paid for
  uint64_t unfollowed;  // threads for which there was no room
  uint64_t walk_time_ns;
  uint32_t walk_cause;
  uint32_t phase;
  uint32_t has_wake_tick;
};

// Time off the CPUs is counted in ticks, one at a random moment in every `stride` periods.
static inline uint64_t ts_tick_time(const struct ts_control* control, uint64_t stride,
                                    uint64_t tick) {
  const uint64_t slot_ns = stride * control->period_ns;
  return control->start_ns + tick * slot_ns + ts_mix(ts_mix(control->start_ns, tick), 0) % slot_ns;
}

// The first tick at or after a moment.
static inline uint64_t ts_tick_from(const struct ts_control* control, uint64_t stride,
                                    uint64_t time_ns) {
  if (time_ns <= control->start_ns) return 0;
  const uint64_t tick = (time_ns - control->start_ns) / (stride * control->period_ns);
  return ts_tick_time(control, stride, tick) < time_ns ? tick + 1 : tick;
}

// In periods.
static inline uint64_t ts_weight_between(const struct ts_control* control, uint64_t stride,
                                         uint64_t from_ns, uint64_t until_ns) {
  return stride *
         (ts_tick_from(control, stride, until_ns) - ts_tick_from(control, stride, from_ns));
}

// An absence this long holds a tick wherever they fall. So it is told, and is counted exactly.
static inline uint64_t ts_sure_length_ns(const struct ts_control* control, uint64_t stride) {
  return 2 * stride * control->period_ns;
}

// NOLINTEND(modernize-*,readability-identifier-naming)
