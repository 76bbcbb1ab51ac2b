#include "agent/timer/timer.h"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/loader/bare.h"
#include "agent/timer/connection.h"
#include "agent/timer/kernel.h"
#include "agent/timer/signal.h"

namespace truestack::timer {
namespace {

constexpr int64_t kCheapSampleNs = 100'000;
constexpr int64_t kMostMadeUpNs = 100'000'000;
constexpr uint32_t kDropsOfDeadRecorder = 2500;  // in a row

struct Session {
  const char* folder = nullptr;
  Settings settings{};
  Channel channel;
  int pid = 0;  // a child that was not made by fork() has this memory, but no timer and no channel
  long seccomp_mode = 0;
  int64_t tick_ns = 0;
};

constinit Interpreter python;
constinit Session session;
constinit ThreadTimers timers;
constinit std::atomic<bool> is_running = false;
constinit std::atomic<uint32_t> channel_users = 0;
constinit std::atomic<uint32_t> drops_in_a_row = 0;
// Most short threads meet no tick. The next new thread that does stands for them too.
constinit std::atomic<int64_t> left_by_threads_ns = 0;

// Keeps the channel mapped.
class ChannelUse {
 public:
  ChannelUse() { ++channel_users; }
  ChannelUse(const ChannelUse&) = delete;
  ChannelUse& operator=(const ChannelUse&) = delete;
  ~ChannelUse() { --channel_users; }
};

// Where a tick lands is fair, but not how often: on a busy machine, a thread may start at a tick
// and be put off before the next. So a sample stands for the CPU time since the last. It may also
// run up to a tick ahead, to make up for the time after a thread's last one.
int64_t take_earned_ticks(ThreadTimer& timer, int64_t cpu_ns) {
  const int64_t period_ns = session.settings.period_ns;
  if (!std::exchange(timer.has_sampled, true)) timer.counted_ns -= left_by_threads_ns.exchange(0);
  const int64_t landed = std::exchange(timer.landed_ticks, 0);
  timer.counted_ns = std::max(timer.counted_ns, cpu_ns - landed * period_ns - kMostMadeUpNs);
  const int64_t earned_ns = cpu_ns - timer.counted_ns;
  const int64_t ahead =
      std::min(landed, (earned_ns + std::max(session.tick_ns, period_ns)) / period_ns);
  const int64_t ticks = std::clamp<int64_t>(std::max(earned_ns / period_ns, ahead), 0, UINT32_MAX);
  timer.counted_ns += ticks * period_ns;
  return ticks;
}

void sample(ThreadTimer& timer, int tid, const ucontext_t& context) {
  const Channel channel = session.channel;
  const int64_t cpu_ns = read_ns(clock_of(tid, CpuClock::Exact));
  if (!timer.budget.allows(cpu_ns)) return;
  const auto ticks = static_cast<uint32_t>(take_earned_ticks(timer, cpu_ns));
  if (ticks == 0) return;
  const int64_t now = read_ns(CLOCK_MONOTONIC);
  if (Lane lane(channel);
      lane && lane.send_stack(python, {tid, ticks, now, timer.bindings, context.uc_mcontext})) {
    drops_in_a_row = 0;
  } else {
    ++std::atomic_ref(channel.header->dropped);
    if (++drops_in_a_row > kDropsOfDeadRecorder) retire();
  }
  if (read_ns(CLOCK_MONOTONIC) - now < kCheapSampleNs) return;
  timer.budget.charge(cpu_ns, read_ns(clock_of(tid, CpuClock::Exact)));
}

bool on_tick(const siginfo_t& info, const ucontext_t& context) {
  ThreadTimer* timer = info.si_code == SI_TIMER ? timers.find(info.si_value.sival_ptr) : nullptr;
  if (timer == nullptr) return false;
  const ChannelUse use;
  const int tid = own_tid();
  if (!is_running) {
    timers.release(tid);
  } else if (std::atomic_ref(session.channel.header->is_over).load() != 0 ||
             seccomp_mode() != session.seccomp_mode) {
    retire();
  } else if (timer->tid == tid) {
    timer->landed_ticks += 1 + static_cast<int64_t>(info.si_overrun);
    sample(*timer, tid, context);
  }
  return true;
}

void arm(int tid) {
  if (ThreadTimer* timer = timers.reserve()) timers.arm(*timer, tid, session.settings.period_ns);
}

void arm_all_threads() {
  const loader::File folder(AT_FDCWD, "/proc/self/task", O_RDONLY | O_DIRECTORY);
  alignas(dirent) std::array<char, 1024> block{};
  for (long size = 0;
       (size = call(SYS_getdents64, folder.get(), block.data(), block.size())) > 0;) {
    for (const char* at = block.data(); at < block.data() + size;) {
      const auto& entry = *reinterpret_cast<const dirent*>(at);
      std::string_view name = entry.d_name;
      const auto tid = static_cast<int>(loader::take_digits(name));
      if (tid != 0 && tid != own_tid()) arm(tid);
      at += entry.d_reclen;
    }
  }
}

bool begin_in_this_process() {
  session.pid = own_pid();
  session.seccomp_mode = seccomp_mode();
  if (!take_signal(on_tick)) return false;
  const Shape shape = timer_shape(session.settings.is_native != 0);
  session.channel = open_channel(session.folder, session.settings, shape, python,
                                 [](Header& header) { header.signal_bit = own_signal_bit(); });
  if (session.channel.header == nullptr) return false;
  drops_in_a_row = 0;
  left_by_threads_ns = 0;
  is_running = true;
  arm(own_tid());
  return true;
}

// Only code that goes around the C library can block our signal. Such code, as Chromium's, may go
// on to give every signal its default action, which would make a tick fatal.
void in_forked_child() {
  const int saved_errno = errno;
  const bool was_running = is_running.exchange(false);
  channel_users = 0;
  session.channel = {};
  timers.forget_all();
  if (was_running && !is_signal_blocked()) begin_in_this_process();
  errno = saved_errno;
}

bool prepare_process() {
  static bool is_prepared = false;
  is_prepared = is_prepared || python.enter(in_forked_child);
  return is_prepared;
}

}  // namespace

bool start(const char* folder, const Settings& settings) {
  stop();
  if (settings.period_ns <= 0 || !prepare_process()) return false;
  session = {.folder = folder, .settings = settings, .tick_ns = kernel_tick_ns()};
  timers.fit_to_limit();
  if (!begin_in_this_process()) return false;
  arm_all_threads();
  return true;
}

void retire() {
  const ChannelUse use;
  if (!is_running || session.pid != own_pid() || !is_running.exchange(false)) return;
  timers.release_all();
  std::atomic_ref(session.channel.header->retirement) = Retirement::Stopped;
}

// A handler that another signal's handler has jumped out of never ends. Its memory then stays.
void stop() {
  if (session.pid != own_pid()) return;
  retire();
  constexpr timespec kNap{0, 100'000};
  for (int naps = 0; channel_users != 0 && naps < 2000; ++naps) call(SYS_nanosleep, &kNap, nullptr);
  if (channel_users == 0) close_channel(session.channel);
  session.pid = 0;
}

ThreadTimer* reserve_timer() {
  return is_running && session.pid == own_pid() ? timers.reserve() : nullptr;
}

void enter_thread(ThreadTimer& timer) {
  if (is_running)
    timers.arm(timer, own_tid(), session.settings.period_ns);
  else
    timer.tid = 0;
}

void leave_thread() {
  const int tid = own_tid();
  if (const auto counted_ns = timers.release(tid))
    left_by_threads_ns += read_ns(clock_of(tid, CpuClock::Exact)) - *counted_ns;
}

}  // namespace truestack::timer
