// Stands in for the functions that start a thread, and for those after which the timer must stop.

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <bit>
#include <csignal>
#include <cstdarg>
#include <utility>

#include "agent/loader/loader.h"
#include "agent/memory/heap.h"
#include "agent/timer/kernel.h"
#include "agent/timer/timer.h"

namespace truestack::timer {
namespace {

using loader::Next;
using Routine = void*(void*);

constinit Next<int(pthread_t*, const pthread_attr_t*, Routine*, void*)> next_create(
    "pthread_create");
constinit Next<int(pthread_t)> next_cancel("pthread_cancel");
constinit Next<int(int, ...)> next_prctl("prctl");

// The kernel's frame for a signal takes up to 11 kB, which a small stack may not have to spare.
constexpr size_t kSmallStackBytes = 1024 * 1024;
constexpr size_t kGuardBytes = 64 * 1024;  // a whole page of any size
constexpr size_t kSignalStackBytes = 128 * 1024;

enum class KeyState : uint8_t { Absent, Coming, Ready };

constinit std::atomic<KeyState> key_state = KeyState::Absent;
pthread_key_t exit_key;  // its value is the thread's signal stack, or else the key's own address

// A sanitizer may have given the thread one already.
char* add_signal_stack() {
  stack_t stack{};
  if (call(SYS_sigaltstack, nullptr, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0)
    return nullptr;
  const long start = call(SYS_mmap, nullptr, kGuardBytes + kSignalStackBytes, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (start < 0) return nullptr;
  stack = {.ss_sp = std::bit_cast<char*>(start) + kGuardBytes, .ss_size = kSignalStackBytes};
  if (call(SYS_mprotect, stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE) == 0)
    call(SYS_sigaltstack, &stack, nullptr);
  return std::bit_cast<char*>(start);
}

void remove_signal_stack(char* start) {
  stack_t stack{};
  const stack_t none{.ss_flags = SS_DISABLE};
  if (call(SYS_sigaltstack, nullptr, &stack) == 0 &&
      (stack.ss_sp != start + kGuardBytes || call(SYS_sigaltstack, &none, nullptr) == 0))
    call(SYS_munmap, start, kGuardBytes + kSignalStackBytes);
}

void on_thread_exit(void* value) {
  leave_thread();
  if (value != &exit_key) remove_signal_stack(static_cast<char*>(value));
}

bool has_exit_key() {
  KeyState absent = KeyState::Absent;
  if (key_state.compare_exchange_strong(absent, KeyState::Coming) &&
      pthread_key_create(&exit_key, on_thread_exit) == 0)
    key_state = KeyState::Ready;
  return key_state == KeyState::Ready;
}

// musl's default is small.
size_t stack_bytes_for(const pthread_attr_t* attributes) {
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  size_t bytes = 0;
  pthread_attr_getstacksize(attributes != nullptr ? attributes : &defaults, &bytes);
  return bytes;
}

[[gnu::noinline]] void prepare_thread(ThreadTimer& timer) {
  void* stack = timer.has_small_stack ? add_signal_stack() : nullptr;
  pthread_setspecific(exit_key, stack != nullptr ? stack : &exit_key);
  enter_thread(timer);
}

// It ends in a jump, so that no stack shows it.
void* run_thread(void* reserved) {
  ThreadTimer& timer = *static_cast<ThreadTimer*>(reserved);
  Routine* routine = timer.routine;
  void* argument = timer.argument;
  prepare_thread(timer);
  return routine(argument);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)
#pragma GCC visibility push(default)
extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, Routine* routine,
                   void* argument) {
  ThreadTimer* timer = reserve_timer();
  if (timer != nullptr && !has_exit_key()) std::exchange(timer, nullptr)->tid = 0;
  if (timer == nullptr) return next_create.get()(thread, attributes, routine, argument);
  timer->routine = routine;
  timer->argument = argument;
  timer->has_small_stack = stack_bytes_for(attributes) < kSmallStackBytes;
  const int failure = next_create.get()(thread, attributes, run_thread, timer);
  if (failure != 0) timer->tid = 0;
  return failure;
}

// The C library now takes its signal back.
int pthread_cancel(pthread_t thread) {
  retire();
  return next_cancel.get()(thread);
}

// A seccomp filter may kill for any call of ours. Giving up new privileges comes before one.
int prctl(int option, ...) {
  va_list rest;
  va_start(rest, option);
  std::array<unsigned long, 4> words{};
  for (unsigned long& word : words) word = va_arg(rest, unsigned long);
  va_end(rest);
  if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) {
    retire();
    memory::give_way();
  }
  return next_prctl.get()(option, words[0], words[1], words[2], words[3]);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)

void find_thread_functions() { next_prctl.get(); }

}  // namespace truestack::timer
