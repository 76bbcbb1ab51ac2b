#include "agent/memory/heap.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <bit>
#include <cerrno>

#include "agent/loader/bare.h"
#include "agent/memory/c_hooks.h"
#include "agent/memory/notes.h"
#include "agent/memory/python_hooks.h"
#include "agent/memory/session.h"
#include "agent/timer/connection.h"
#include "agent/timer/kernel.h"

namespace truestack::memory {

constinit Session* session = nullptr;
constinit BlockTable* sampled_blocks = nullptr;
constinit timer::Interpreter own_python;
constinit std::atomic<bool> is_waiting_for_python = false;

namespace {

using timer::call;
using timer::Retirement;

// What a fork inherits.
constinit struct {
  const char* folder;
  timer::Settings settings;
  std::atomic<bool> is_wanted;
  bool sees_malloc;
  bool is_fork;
  bool has_earlier_memory;
  uint32_t sessions;
  int pid;
} plan{};

// The C library's may have another library in front of it, which fakes the time or allocates.
int (*kernels_clock)(clockid_t, timespec*) = nullptr;

uint64_t anonymous_bytes() {
  std::array<char, 128> text{};
  const loader::File file(AT_FDCWD, "/proc/self/statm", O_RDONLY);
  std::string_view rest(text.data(), file.read(text.data(), text.size(), 0));
  std::array<uint64_t, 3> pages{};  // in all, resident, and of those in files
  for (uint64_t& each : pages) {
    std::string_view field = loader::take_field(rest, " ");
    each = loader::take_digits(field);
  }
  return (pages[1] - pages[2]) * getauxval(AT_PAGESZ);
}

void describe_heap(timer::Header& header) {
  header.is_fork = plan.is_fork ? 1 : 0;
  header.lacks_malloc = plan.sees_malloc ? 0 : 1;
  header.earlier_bytes = plan.has_earlier_memory ? anonymous_bytes() : 0;
}

bool open_session() {
  const timer::Shape shape = timer::heap_shape(plan.settings.gap_bytes);
  session->channel =
      timer::open_channel(plan.folder, plan.settings, shape, own_python, describe_heap);
  plan.pid = timer::own_pid();
  plan.is_wanted = session->channel.header != nullptr;
  if (!plan.is_wanted) return false;
  session->blocks.use(session->channel.table(), shape.table_levels);
  session->number = ++plan.sessions;
  session->gap_bytes = plan.settings.gap_bytes;
  session->recorder_pid = plan.settings.recorder_pid;
  session->seccomp_mode = timer::seccomp_mode();
  session->has_mappings = false;
  session->stalled_since_ns = 0;
  session->phase = Phase::On;
  own_thread.left = 0;
  return true;
}

// The blocks that it has inherited stay its parent's. An emulator may not have wiped the session.
void enter_fork() {
  const int saved_errno = errno;
  call(SYS_madvise, session, sizeof *session, MADV_DONTNEED);
  plan.is_fork = plan.has_earlier_memory = true;
  if (plan.is_wanted) open_session();
  errno = saved_errno;
}

bool prepare_heap(loader::Entrance entrance) {
  if (session != nullptr) return true;
  const loader::Extent interpreter = find_python_functions();
  if (interpreter.size == 0) return false;
  const long start = call(SYS_mmap, nullptr, sizeof(Session), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start < 0) return false;
  if (call(SYS_madvise, start, sizeof(Session), MADV_WIPEONFORK) != 0 ||
      !own_python.enter(enter_fork)) {
    call(SYS_munmap, start, sizeof(Session));
    return false;
  }
  for (const char* name : {"__vdso_clock_gettime", "__kernel_clock_gettime"}) {
    if (void* function = loader::find_in_vdso(name))
      kernels_clock = reinterpret_cast<decltype(kernels_clock)>(function);
  }
  session = std::bit_cast<Session*>(start);
  sampled_blocks = &session->blocks;
  plan.sees_malloc = hook_c_library(entrance, interpreter);
  return true;
}

}  // namespace

int64_t monotonic_ns() {
  timespec time{};
  if (kernels_clock == nullptr || kernels_clock(CLOCK_MONOTONIC, &time) != 0)
    return timer::read_ns(CLOCK_MONOTONIC);
  return time.tv_sec * timer::kNanosecondsPerSecond + time.tv_nsec;
}

Visit::Visit() : errno_(errno), is_on_((++session->users, session->phase == Phase::On)) {}

Visit::~Visit() {
  Phase retiring = Phase::Retiring;
  if (--session->users == 0 && session->phase == retiring &&
      session->phase.compare_exchange_strong(retiring, Phase::Closing)) {
    session->blocks.clear();
    timer::close_channel(session->channel);
    session->phase = Phase::Off;
  }
  errno = errno_;
}

bool Visit::may_go_on() {
  constexpr int64_t kRecorderIsDeadNs = 10 * timer::kNanosecondsPerSecond;
  if (!is_on_) return false;
  const int64_t stalled_ns = session->stalled_since_ns;
  if (is_python_cleaning_up())
    retire(Retirement::CleansUp);
  else if (std::atomic_ref(session->channel.header->is_over).load() != 0)
    retire(Retirement::Stopped);
  else if (stalled_ns != 0 && monotonic_ns() - stalled_ns > kRecorderIsDeadNs)
    retire(Retirement::Hindered);
  return is_on_;
}

// While Python cleans up, the lock on its allocators may be gone.
void Visit::retire(Retirement cause) {
  Phase on = Phase::On;
  const bool was_on = is_on_;
  is_on_ = false;
  if (!was_on || !session->phase.compare_exchange_strong(on, Phase::Retiring)) return;
  plan.is_wanted = is_waiting_for_python = false;
  if (!is_python_cleaning_up()) {
    if (are_python_hooks_lost()) cause = Retirement::LostHooks;
    unhook_python();
  }
  timer::Header& header = *session->channel.header;
  header.retired_at_ns = static_cast<uint64_t>(monotonic_ns());
  std::atomic_ref(header.retirement) = cause;
}

// Python chooses its allocators before it makes its first interpreter, and that before any object.
void look_for_python() {
  const ts_program& program = own_python.program;
  if (!is_waiting_for_python ||
      *std::bit_cast<const uint64_t*>(program.runtime + program.runtime_interpreters) == 0 ||
      !is_waiting_for_python.exchange(false))
    return;
  const Visit visit;
  hook_python(plan.sees_malloc, own_python.version.free_threaded);
}

bool start(const char* folder, const timer::Settings& settings, loader::Entrance entrance) {
  stop();
  if (!prepare_heap(entrance) || session->phase != Phase::Off) return false;
  plan.folder = folder;
  plan.settings = settings;
  plan.is_fork = false;
  plan.has_earlier_memory = entrance == loader::Entrance::Later;
  if (!open_session()) return false;
  is_waiting_for_python = true;
  look_for_python();
  return true;
}

// A thread that a signal's handler has jumped out of never ends its visit. The memory then stays.
void stop() {
  if (session == nullptr) return;
  Visit().retire(Retirement::Stopped);
  constexpr timespec kNap{0, 100'000};
  for (int naps = 0; session->phase != Phase::Off && naps < 10'000; ++naps)
    call(SYS_nanosleep, &kNap, nullptr);
}

void give_way() {
  if (session != nullptr && plan.pid == timer::own_pid()) Visit().retire(Retirement::Hindered);
}

}  // namespace truestack::memory
