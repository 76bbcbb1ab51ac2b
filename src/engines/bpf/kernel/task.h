#pragma once

// The few members of the kernel's structs that we read. libbpf finds their places in the running
// kernel's BTF.

#include <linux/types.h>
// After the types that they use.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "cpython/walk/walk.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct pid_namespace {
  unsigned int level;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct sched_info {
  uint64_t run_delay;
};
struct percpu_counter {
  int64_t count;
};
struct mm_struct {
  unsigned long start_stack;
  struct percpu_counter rss_stat[1];
};
// Before Linux 6.2, a word for each counter.
struct mm_rss_stat {
  char unused;
};
struct mm_struct___with_words {
  struct mm_rss_stat rss_stat;
};
#ifdef __TARGET_ARCH_arm64
struct user_writable {
  unsigned long tp_value;
};
struct thread_struct {
  struct user_writable uw;
};
struct pt_regs {
  uint64_t orig_x0;
  int32_t syscallno;
};
#else
struct thread_struct {
  unsigned long fsbase;
};
#endif
struct task_struct {
  unsigned int __state;
  int static_prio;
  unsigned int policy;
  struct sched_info sched_info;
  struct mm_struct* mm;
  int pid;
  int tgid;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  struct pid* thread_pid;
  uint64_t start_time;
  uint64_t timer_slack_ns;
  struct thread_struct thread;
};
#pragma clang attribute pop

enum { TASK_INTERRUPTIBLE = 1, TASK_DEAD = 0x80, POLICY_IDLE = 5 };

// It runs only on a CPU that nobody else wants.
INLINE bool is_filler(struct task_struct* task) {
  return BPF_CORE_READ(task, pid) == 0 || BPF_CORE_READ(task, policy) == POLICY_IDLE;
}

INLINE struct upid* number_at(struct pid* pid, uint64_t level) {
  char* numbers = (char*)pid;
  PIN(numbers);
  return (struct upid*)(numbers + bpf_core_field_offset(struct pid, numbers) +
                        level * bpf_core_type_size(struct upid));
}

// A thread's id as we see it, or 0 if we can't.
INLINE uint32_t id_of(struct task_struct* task, const struct ts_viewpoint* viewpoint) {
  if (viewpoint->pid_level == 0) return BPF_CORE_READ(task, pid);
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  if (BPF_CORE_READ(pid, level) < viewpoint->pid_level) return 0;
  struct upid* number = number_at(pid, viewpoint->pid_level);
  return (uint64_t)BPF_CORE_READ(number, ns) == viewpoint->pid_namespace ? BPF_CORE_READ(number, nr)
                                                                         : 0;
}

// Until its exec, the child of a vfork borrows its parent's, and runs no Python.
INLINE bool has_own_memory(struct task_struct* task) {
  return task->mm != NULL && task->mm != task->real_parent->mm;
}

enum { ANONYMOUS_PAGES = 1, SHARED_PAGES = 3 };

// The kernel adds to it in batches, of some dozens of pages.
INLINE int64_t resident_pages(const struct mm_struct* mm, uint64_t kind) {
  const char* at = (const char*)mm;
  if (bpf_core_type_exists(struct mm_rss_stat)) {
    at += bpf_core_field_offset(struct mm_struct___with_words, rss_stat) + kind * sizeof(int64_t);
  } else {
    at += bpf_core_field_offset(struct mm_struct, rss_stat) +
          kind * bpf_core_type_size(struct percpu_counter) +
          bpf_core_field_offset(struct percpu_counter, count);
  }
  int64_t pages = 0;
  bpf_probe_read_kernel(&pages, sizeof pages, at);
  return pages;
}

// The registers that the thread had when it last entered the kernel.
#ifdef __TARGET_ARCH_arm64
enum { SAVED_WORDS = 34, STACK_POINTER = 31, PROGRAM_COUNTER = 32 };

INLINE uint64_t thread_pointer_of(struct task_struct* task) { return task->thread.uw.tp_value; }

INLINE void read_call(struct task_struct* task, const uint64_t* registers, struct ts_event* event) {
  struct pt_regs* saved = (struct pt_regs*)bpf_task_pt_regs(task);
  event->call = BPF_CORE_READ(saved, syscallno);
  event->call_arguments[0] = BPF_CORE_READ(saved, orig_x0);
  for (int i = 1; i < 4; ++i) event->call_arguments[i] = registers[i];
}
#else
enum {
  R10 = 7,
  RDX = 12,
  RSI = 13,
  RDI = 14,
  ORIG_RAX = 15,
  PROGRAM_COUNTER = 16,
  STACK_POINTER = 19,
  SAVED_WORDS = 21
};

INLINE uint64_t thread_pointer_of(struct task_struct* task) { return task->thread.fsbase; }

INLINE void read_call(struct task_struct* task, const uint64_t* registers, struct ts_event* event) {
  (void)task;
  event->call = (int64_t)registers[ORIG_RAX];
  event->call_arguments[0] = registers[RDI];
  event->call_arguments[1] = registers[RSI];
  event->call_arguments[2] = registers[RDX];
  event->call_arguments[3] = registers[R10];
}
#endif

INLINE void read_registers(struct task_struct* task, uint64_t* registers) {
  bpf_probe_read_kernel(registers, SAVED_WORDS * sizeof *registers,
                        (const void*)bpf_task_pt_regs(task));
}

// The same whenever a thread blocks in the same call from the same depth of C.
INLINE uint64_t site_of(struct task_struct* task) {
  const uint64_t* saved = (const uint64_t*)bpf_task_pt_regs(task);
  uint64_t words[2];
  bpf_probe_read_kernel(&words[0], sizeof words[0], saved + STACK_POINTER);
  bpf_probe_read_kernel(&words[1], sizeof words[1], saved + PROGRAM_COUNTER);
  return ts_mix(ts_mix(0, words[0]), words[1]);
}
