#include "engines/timer/support.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>

#include "agent/timer/kernel.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

enum class Finding : uint8_t { Refused, CutsCalls, Untried, Works };

volatile sig_atomic_t ticks_heard = 0;

// Returns the kernel's id for it, or a negative number.
int make_own_timer() {
  sigevent event{.sigev_signo = SIGURG, .sigev_notify = SIGEV_THREAD_ID};
  event._sigev_un._tid = timer::own_tid();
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
  std::string_view release = system.release;
  const uint64_t major = take_number(release);
  take_until(release, '.');
  return std::pair(major, take_number(release)) >= std::pair<uint64_t, uint64_t>(5, 16) &&
         access("/proc/self/schedstat", R_OK) == 0;
}

// A sandbox may kill for a call. process_vm_readv may fail, as long as it doesn't kill.
Finding try_calls(bool has_timer, bool needs_proof) {
  prctl(PR_SET_DUMPABLE, 0);
  process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0);
  if (memfd_create("truestack", MFD_ALLOW_SEALING) < 0 || socket(AF_UNIX, SOCK_STREAM, 0) < 0 ||
      (has_timer && make_own_timer() < 0))
    return Finding::Refused;
  return needs_proof && does_timer_cut_calls() ? Finding::CutsCalls : Finding::Works;
}

Finding try_in_child(bool has_timer) {
  const bool needs_proof = has_timer && !is_known_to_spare_calls();
  if (!needs_proof && own_sandbox() == 0) return Finding::Works;
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return Finding::Untried;
  // Not its exit status, which is lost where SIGCHLD is ignored.
  Finding& written = *static_cast<Finding*>(shared);
  const pid_t child = fork();
  if (child == 0) {
    written = try_calls(has_timer, needs_proof);
    _exit(0);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  const Finding finding = written;
  munmap(shared, 1);
  return finding;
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
  const Finding finding = try_in_child(true);
  if (finding == Finding::Works) return std::nullopt;
  if (finding == Finding::Untried) return "there is no memory to try it in.";
  if (finding == Finding::Refused)
    return "a sandbox refuses timer_create, memfd_create or local sockets. Allow those calls.";
  return "on this kernel, a CPU timer's signal cuts system calls short. Use Linux 5.10 or later, "
         "or 5.16 on aarch64.";
}

std::optional<std::string> why_no_hooks() {
  if (try_in_child(false) == Finding::Works) return std::nullopt;
  return "a sandbox refuses memfd_create or local sockets. Allow those calls.";
}

}  // namespace truestack
