#pragma once

// What the programs share. All of it is allocated in advance: the scheduler's lock may be held.

#include <linux/bpf.h>

#include "engines/bpf/abi.h"

typedef struct ts_event walk_event;
#include "engines/bpf/kernel/task.h"

enum { MAX_THREADS = 32768, MAX_PROCESSES = 8192, CODE_SETS = 16384, CODE_WAYS = 4 };

#define NEVER_LEFT UINT64_MAX  // as a thread's delay at leaving

// What a CPU is doing for us. Only arrivals, growth and wake timers run with interrupts on, and can
// meet another.
enum phase {
  SETTLED,
  TIMER_ASKS_FOR_WALK,
  ARRIVING,
  ARRIVING_WITH_TICK,
  BUSY,
};

struct scratch {
  uint64_t stack_end;
  uint64_t stack_bytes;
  struct walk walk;
  struct ts_capture capture;
};

struct code_set {
  uint64_t keys[CODE_WAYS];  // newest first
};

#define MAP(name, kind, key_type, value_type, entries) \
  struct {                                             \
    __uint(type, kind);                                \
    __uint(key_size, sizeof(key_type));                \
    __uint(value_size, sizeof(value_type));            \
    __uint(max_entries, entries);                      \
  } name SEC(".maps")

MAP(control_map, BPF_MAP_TYPE_ARRAY, uint32_t, struct ts_control, 1);
MAP(cpus, BPF_MAP_TYPE_PERCPU_ARRAY, uint32_t, struct ts_cpu, 1);
MAP(scratches, BPF_MAP_TYPE_ARRAY, uint32_t, struct scratch, 1);  // one for each CPU
MAP(walker_slot, BPF_MAP_TYPE_PROG_ARRAY, uint32_t, uint32_t, 1);
MAP(adoptions, BPF_MAP_TYPE_HASH, uint32_t, struct ts_adoption, MAX_PROCESSES);  // by pid
MAP(programs, BPF_MAP_TYPE_HASH, uint64_t, struct ts_program, 2048);             // by identity
// By the address of the task, which no exec changes and no other thread gets while it can run.
MAP(threads, BPF_MAP_TYPE_HASH, uint64_t, struct ts_thread, MAX_THREADS);
MAP(tasks, BPF_MAP_TYPE_HASH, uint32_t, uint64_t, MAX_THREADS);  // by tid, for user space
MAP(page_counts, BPF_MAP_TYPE_LRU_HASH, uint64_t, int64_t, 1);  // by program and kind, as last seen
MAP(known_code, BPF_MAP_TYPE_ARRAY, uint32_t, struct code_set, CODE_SETS);
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// One run of a program, in the current task.
struct visit {
  struct ts_control* control;
  struct ts_cpu* cpu;
  struct task_struct* task;
  struct ts_thread* thread;
  uint64_t now;
};

INLINE struct ts_cpu* own_cpu(void) {
  const uint32_t only = 0;
  return bpf_map_lookup_elem(&cpus, &only);
}

INLINE struct scratch* own_scratch(void) {
  const uint32_t cpu = bpf_get_smp_processor_id();
  return bpf_map_lookup_elem(&scratches, &cpu);
}

// Leaves the thread and the time to the caller.
INLINE bool begin_visit(struct visit* visit) {
  const uint32_t only = 0;
  visit->control = bpf_map_lookup_elem(&control_map, &only);
  visit->cpu = own_cpu();
  visit->task = bpf_get_current_task_btf();
  return visit->control != NULL && visit->cpu != NULL;
}

INLINE uint64_t own_time(const struct visit* visit) {
  return bpf_ktime_get_ns() + visit->control->viewpoint.clock_offset_ns;
}

INLINE bool is_sampling(const struct visit* visit) {
  return visit->control->start_ns != 0 && visit->now >= visit->control->start_ns;
}

INLINE bool is_arriving(uint32_t phase) { return phase == ARRIVING || phase == ARRIVING_WITH_TICK; }

INLINE void set_phase(struct ts_cpu* cpu, enum phase phase) {
  __asm__ volatile("" ::: "memory");
  cpu->phase = phase;
  __asm__ volatile("" ::: "memory");
}
