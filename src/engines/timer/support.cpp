#include "engines/timer/support.h"

#include <linux/memfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include <csignal>

#include "agent/timer/kernel.h"
#include "os/process/proc.h"
#include "os/process/trial.h"
#include "os/self/kernel.h"

namespace truestack {
namespace {

volatile sig_atomic_t ticks_heard = 0;

// Returns the kernel's id for it, or a negative number.
int make_own_timer() {
  sigevent event{.sigev_signo = SIGURG, .sigev_notify = SIGEV_THREAD_ID};
  event.sigev_notify_thread_id = timer::own_tid();
  int id = -1;
  timer::call(SYS_timer_create, timer::clock_of(timer::own_tid(), timer::CpuClock::Ticks), &event,
              &id);
  return id;
}

// From 5.16, CONFIG_POSIX_CPU_TIMERS_TASK_WORK is always on for our processors. An emulator may
// claim any version, but has no scheduler's statistics.
bool is_known_to_spare_calls() {
  utsname system{};
  uname(&system);
  return parse_kernel_version(system.release) >= KernelVersion{5, 16, 0} &&
         access("/proc/self/schedstat", R_OK) == 0;
}

// A sandbox may kill for a call. process_vm_readv may fail, as long as it doesn't kill.
Trial try_calls(bool has_timer) {
  const bool needs_proof = has_timer && !is_known_to_spare_calls();
  if (!needs_proof && own_sandbox() == 0) return Trial::Works;
  return try_in_child([&] {
    process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0);
    if (timer::call(SYS_memfd_create, "truestack", MFD_ALLOW_SEALING) < 0 ||
        socket(AF_UNIX, SOCK_STREAM, 0) < 0 || (has_timer && make_own_timer() < 0))
      return Trial::Refused;
    return needs_proof && does_timer_cut_calls() ? Trial::Harms : Trial::Works;
  });
}

bool can_wipe_on_fork() {
  constexpr int kWipeOnFork = 18;  // newer than some headers
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return true;
  const bool can = madvise(page, 1, kWipeOnFork) == 0;
  munmap(page, 1);
  return can;
}

std::optional<std::string> explain_refusal(Trial trial, const std::string& calls) {
  if (trial == Trial::Works) return std::nullopt;
  if (trial == Trial::Untried) return "no process could be made to try it in. Raise ulimit -u.";
  return (trial == Trial::Killed ? "a sandbox kills for process_vm_readv, "
                                 : "a sandbox refuses ") +
         calls + ". Allow those calls.";
}

}  // namespace

uint64_t own_sandbox() { return timer::sandbox_in(read_file("/proc/thread-self/status")); }

bool does_timer_cut_calls() {
  constexpr int kTicks = 3;
  constexpr int kMostCalls = 2000;
  constexpr size_t kCallBytes = 256 * 1024;
  signal(SIGURG, [](int) { ticks_heard = ticks_heard + 1; });
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const itimerspec each_tick{{0, 1}, {0, 1}};
  timer::call(SYS_timer_settime, make_own_timer(), 0, &each_tick, nullptr);
  static std::array<char, kCallBytes> bytes;
  for (int calls = 0; ticks_heard < kTicks; ++calls) {
    if (calls == kMostCalls ||
        std::cmp_not_equal(timer::call(SYS_getrandom, bytes.data(), bytes.size(), 0), bytes.size()))
      return true;
  }
  return false;
}

std::optional<std::string> why_no_timer() {
  // gVisor sends the signal from another thread, when this one may have begun to wait. That is a
  // race, which a trial could miss.
  const Trial trial = is_gvisor() ? Trial::Harms : try_calls(true);
  if (trial != Trial::Harms)
    return explain_refusal(trial, "timer_create, memfd_create or local sockets");
  return "on this kernel, a CPU timer's signal cuts system calls short. " +
         change_kernel("Use Linux 5.10 or later, or 5.16 on aarch64.");
}

std::optional<std::string> why_no_hooks() {
  if (!can_wipe_on_fork()) {
    return "this kernel has no MADV_WIPEONFORK, without which a fork could crash in the agent. " +
           change_kernel("Use Linux 4.14 or later.");
  }
  return explain_refusal(try_calls(false), "memfd_create or local sockets");
}

}  // namespace truestack
