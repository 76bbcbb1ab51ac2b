// What native libraries do that a timer's signal could disturb.

#define _GNU_SOURCE
#include <alloca.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef void* (*routine)(void*);

static double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Many ticks long, and with no stack of its own.
static inline __attribute__((always_inline)) void count_down(void) {
  for (volatile long left = 100000000; left > 0; --left) {
  }
}

static void run_thread(routine start, void* argument, size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0) pthread_attr_setstacksize(&attributes, stack_bytes);
  pthread_t thread;
  pthread_create(&thread, &attributes, start, argument);
  pthread_join(thread, NULL);
}

static void* call_back_with_all_blocked(void* callback) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  ((void (*)(void))callback)();
  return NULL;
}

void call_in_thread(void* callback) { run_thread(call_back_with_all_blocked, callback, 0); }

void* spin_natively(void* unused) {
  while (cpu_seconds() < 0.2) {
    for (volatile int left = 100000; left > 0; --left) {
    }
  }
  return unused;
}

void spin_in_thread(void) { run_thread(spin_natively, NULL, 0); }

static void* fill_stack_and_spin(void* unused) {
  pthread_attr_t attributes;
  void* lowest = NULL;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &lowest, &size);
  volatile char* used = alloca((size_t)((char*)&size - (char*)lowest) - 512);
  used[0] = 1;
  count_down();
  return unused;
}

void spin_on_full_stack(void) { run_thread(fill_stack_and_spin, NULL, 128 * 1024); }

static void* sleep_for_ever(void* unused) {
  for (;;) pause();
  return unused;
}

int cancel_a_thread(void) {
  pthread_t thread;
  void* result = NULL;
  pthread_create(&thread, NULL, sleep_for_ever, NULL);
  usleep(10000);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  return result == PTHREAD_CANCELED;
}

// As Chromium starts a program. Returns the child's status.
int fork_and_reset_all_signals(void) {
  const uint64_t all = ~0ULL;
  uint64_t before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
  const pid_t child = fork();
  const uint64_t by_default[4] = {0};
  for (int number = 1; child == 0 && number <= 64; ++number)
    syscall(SYS_rt_sigaction, number, by_default, NULL, sizeof all);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
  if (child == 0) {
    count_down();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

// `action` is seccomp's, for each of the calls that profilers are known by. With `is_raw`, it goes
// around the C library's prctl.
int forbid_profiling(uint32_t action, int is_raw) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 4, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, action),
  };
  const struct sock_fprog filter = {sizeof rules / sizeof rules[0], rules};
  if (is_raw) {
    return (int)(syscall(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) |
                 syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0L, &filter));
  }
  return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) |
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
}
