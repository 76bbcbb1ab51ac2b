#include "os/process/tracer.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "os/process/proc.h"
#include "os/process/system_calls.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

// A running thread stops within microseconds, and being woken would take us longer than that.
constexpr int64_t kSpinNs = 100 * kMicrosecond;
constexpr int64_t kNapNs = 30 * kMicrosecond;
constexpr int64_t kLongestDetachNs = 30 * kMicrosecond;
constexpr int64_t kPatienceNs = kMillisecond;

bool transfer_registers(decltype(PTRACE_GETREGSET) request, pid_t tid, void* registers) {
  static_assert(sizeof(user_regs_struct) <= sizeof(Tracer::RegisterWords));
  iovec buffer{registers, sizeof(user_regs_struct)};
  return ptrace(request, tid, NT_PRSTATUS, &buffer) == 0;
}

#ifdef __x86_64__

// The kernel repeats most interrupted calls by itself. The others are made to repeat here.
void mend_interrupted_call(pid_t tid, const Tracer::RegisterWords& words) {
  // The kernel's own code for "repeat the call, unless a signal handler runs".
  constexpr int64_t kRestartUnlessHandled = -514;
  user_regs_struct registers{};
  std::memcpy(&registers, words.data(), sizeof registers);
  const auto number = static_cast<int64_t>(registers.orig_rax);
  const auto result = static_cast<int64_t>(registers.rax);
  if (result == -EINTR && can_repeat_after_eintr(number)) {
    registers.rax = static_cast<uint64_t>(kRestartUnlessHandled);
    transfer_registers(PTRACE_SETREGSET, tid, &registers);
  }
}

#elif defined(__aarch64__)

// Here the kernel decides on a restart before it lets us look, and the result has overwritten the
// first argument, whose saved copy ptrace doesn't offer. So an EINTR can't be undone.
void mend_interrupted_call(pid_t /*tid*/, const Tracer::RegisterWords& /*words*/) {}

#else
#error "truestack supports x86-64 and aarch64"
#endif

}  // namespace

Tracer::Tracer() : Tracer(kPatienceNs) {}

Tracer::~Tracer() {
  if (current_.tid != 0) resume();
  const int64_t deadline = now_ns() + 100 * kMillisecond;
  for (release_stragglers(); has_stragglers() && now_ns() < deadline; release_stragglers())
    sleep_until(now_ns() + kNapNs);
}

Tracer::Outcome Tracer::stop(pid_t pid, pid_t tid, bool needs_our_cpu) {
  if (std::ranges::find(stragglers_, tid, &Tracee::tid) != stragglers_.end())
    return Outcome::Missed;
  // A zombie is refused with the same error as a thread that we may not trace.
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0)
    return has_memory(tid) ? Outcome::Refused : Outcome::Missed;
  interrupted_at_ = now_ns();
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  Tracee tracee{pid, tid};
  for (;;) {
    const Progress progress = check(tracee);
    if (progress == Progress::Gone) return Outcome::Missed;
    if (progress == Progress::Stopped) break;
    const int64_t now = now_ns();
    if (now - interrupted_at_ > patience_ns_) {
      stragglers_.push_back(tracee);
      return Outcome::Missed;
    }
    if (needs_our_cpu || now - interrupted_at_ > kSpinNs) sleep_until(now + kNapNs);
  }
  current_ = tracee;
  return Outcome::Stopped;
}

void Tracer::resume() {
  // A thread on our CPU takes it back as it wakes, and then runs while this call has not returned.
  const int64_t latest_end = now_ns() + kLongestDetachNs;
  detach(std::exchange(current_, {}));
  ++stops_;
  stopped_ns_ += std::min(now_ns(), latest_end) - interrupted_at_;
}

void Tracer::release_stragglers() {
  for (Tracee tracee : std::exchange(stragglers_, {})) {
    const Progress progress = check(tracee);
    if (progress == Progress::Pending) stragglers_.push_back(tracee);
    if (progress == Progress::Stopped) detach(tracee);
  }
}

Tracer::Progress Tracer::check(Tracee& tracee) const {
  // WNOWAIT leaves a signal with the thread, so that it is still delivered if we are killed now.
  constexpr int kFlags = WEXITED | WNOHANG | __WALL;
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(tracee.tid), &info, kFlags | WNOWAIT) != 0) {
    // A thread that calls exec takes over the id of its process.
    const bool may_be_leader =
        tracee.tid != tracee.pid && ptrace(PTRACE_INTERRUPT, tracee.pid, nullptr, nullptr) == 0;
    tracee.tid = tracee.pid;
    return may_be_leader ? Progress::Pending : Progress::Gone;
  }
  if (info.si_pid == 0) return Progress::Pending;
  if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED) {
    const bool is_event = info.si_status > 0xFF;
    tracee.signal = is_event ? 0 : info.si_status;
    transfer_registers(PTRACE_GETREGSET, tracee.tid, tracee.registers.data());
    return Progress::Stopped;
  }
  // Its parent hears of the exit only after its tracer has.
  const bool is_our_orphan =
      launched_ != 0 && tracee.tid == tracee.pid &&
      std::cmp_equal(status_number(read_proc(tracee.pid, "status"), "PPid"), getpid());
  if (tracee.tid != launched_ && !is_our_orphan)
    waitid(P_PID, static_cast<id_t>(tracee.tid), &info, kFlags);
  return Progress::Gone;
}

void Tracer::detach(const Tracee& tracee) {
  mend_interrupted_call(tracee.tid, tracee.registers);
  // This fails if the thread was killed while stopped, and then its exit must be collected.
  if (ptrace(PTRACE_DETACH, tracee.tid, nullptr, static_cast<uintptr_t>(tracee.signal)) != 0)
    stragglers_.push_back(tracee);
}

}  // namespace truestack
