#include "engines/bpf/kernel_sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "engines/bpf/support.h"
#include "os/self/clock.h"

namespace truestack {

extern const std::string_view kBpfObject;  // from cmake/bpf.cmake

namespace {

constexpr uint32_t kOnlyKey = 0;
constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;

// A thread is first interrupted after a whole timer period, so a slow timer would miss short
// threads. An interrupt takes microseconds, so a faster one would leave no time to run.
constexpr int64_t kSlowestTimerNs = 4 * kMillisecond;
constexpr int64_t kHastyTimerNs = 250 * kMicrosecond;
constexpr int64_t kFastestTimerNs = 20 * kMicrosecond;

// Two to four percent short, differently in each recording.
uint64_t timer_for(int64_t period_ns) {
  const int64_t period = std::min(period_ns, kSlowestTimerNs);
  return static_cast<uint64_t>(
      std::max(period - period / 50 - now_ns() % (period / 50 + 1), kFastestTimerNs));
}

// Enough for all CPUs for a fifth of a second.
size_t ring_bytes_for(int64_t period_ns, bool native) {
  constexpr size_t kMebibyte = 1024 * 1024;
  const int64_t record_bytes = native ? 24 * 1024 : 1536;
  const int64_t records = sysconf(_SC_NPROCESSORS_ONLN) * (200 * kMillisecond) /
                          std::clamp(period_ns, kFastestTimerNs, kMillisecond);
  return std::clamp(std::bit_ceil(static_cast<size_t>(records * record_bytes)), 2 * kMebibyte,
                    128 * kMebibyte);
}

uint32_t own_pid_namespace() {
  struct stat link{};
  if (stat("/proc/self/ns/pid", &link) != 0 || link.st_ino == kInitialPidNamespace) return 0;
  return static_cast<uint32_t>(link.st_ino);
}

// Nothing, with errno set, on failure.
Descriptor open_event(pid_t tid, uint64_t kind, uint64_t period, int program) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = kind;
  attributes.sample_period = period;
  attributes.inherit = tid != 0;
  Descriptor event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (event && ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program) != 0) {
    const int failure = errno;
    event = {};
    errno = failure;
  }
  return event;
}

[[noreturn]] void refuse(std::string_view step, int code) {
  throw Error(fmt::format("Linux refused to {}: {}. {}", step, describe_errno(code),
                          code == EPERM || code == ENOSYS
                              ? "In a container, use docker run --cap-add BPF --cap-add PERFMON, "
                                "without a user namespace; a locked-down kernel always refuses."
                              : "Set TRUESTACK_BPF_LOG=1 for its reasons."));
}

}  // namespace

KernelSampler::KernelSampler(int64_t period_ns, bool native)
    : object_(nullptr, bpf_object__close), ring_(nullptr, ring_buffer__free) {
  if (const auto obstacle = why_no_bpf()) throw Error(*obstacle);
  const size_t ring_bytes = ring_bytes_for(period_ns, native);
  load(ring_bytes);
  control_ = {.period_ns = static_cast<uint64_t>(period_ns),
              .timer_ns = timer_for(period_ns),
              .wake_bytes = ring_bytes / 4,
              .pid_namespace = own_pid_namespace(),
              .own_pid = static_cast<uint32_t>(getpid()),
              .native = native};
  send_control();
  // Our own leavings keep the scheduler's clock related to ours. Being the machine's first event,
  // this one may also take some milliseconds, which are better spent before the target starts.
  events_.push_back(open_event(0, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, program_));
  if (!events_.back()) refuse("open a perf event", errno == EACCES ? EPERM : errno);
}

void KernelSampler::load(size_t ring_bytes) {
  if (std::getenv("TRUESTACK_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  object_.reset(bpf_object__open_mem(kBpfObject.data(), kBpfObject.size(), nullptr));
  if (!object_) refuse("open our BPF program", errno);
  const auto resize = [&](const char* name, size_t entries) {
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), name),
                             static_cast<uint32_t>(entries));
  };
  resize("scratches", static_cast<size_t>(std::max(libbpf_num_possible_cpus(), 1)));
  resize("ring", ring_bytes);
  if (const int failure = bpf_object__load(object_.get())) refuse("load our BPF program", -failure);
  program_ = bpf_program__fd(bpf_object__find_program_by_name(object_.get(), "on_event"));
  threads_ = map_named("threads");
  ring_.reset(ring_buffer__new(map_named("ring"), take_record, this, nullptr));
  if (!ring_) refuse("map a ring buffer", errno);
}

int KernelSampler::map_named(const char* name) const {
  return bpf_object__find_map_fd_by_name(object_.get(), name);
}

void KernelSampler::send_control() {
  bpf_map_update_elem(map_named("control_map"), &kOnlyKey, &control_, BPF_ANY);
}

int KernelSampler::watch(pid_t tid) {
  Descriptor leaving = open_event(tid, PERF_COUNT_SW_CONTEXT_SWITCHES, 1, program_);
  if (!leaving) return errno;
  Descriptor timer = open_event(tid, PERF_COUNT_SW_TASK_CLOCK, control_.timer_ns, program_);
  if (!timer) return errno;
  events_.push_back(std::move(leaving));
  events_.push_back(std::move(timer));
  return 0;
}

void KernelSampler::start(int64_t start_ns) {
  control_.start_ns = static_cast<uint64_t>(start_ns);
  send_control();
}

// Changing the first timer's period would miss its copies, and fails once it has moved to one.
void KernelSampler::hasten(pid_t tid) {
  if (std::cmp_less_equal(control_.timer_ns, kHastyTimerNs)) return;
  events_.push_back(open_event(tid, PERF_COUNT_SW_TASK_CLOCK, timer_for(kHastyTimerNs), program_));
}

bool KernelSampler::add_program(uint64_t identity, const ts_program& program) {
  return bpf_map_update_elem(map_named("programs"), &identity, &program, BPF_NOEXIST) == 0;
}

void KernelSampler::remove_program(uint64_t identity) {
  bpf_map_delete_elem(map_named("programs"), &identity);
}

void KernelSampler::forget_code() {
  ++control_.code_epoch;
  send_control();
}

std::optional<ts_thread> KernelSampler::thread(pid_t tid) const {
  ts_thread thread{};
  return bpf_map_lookup_elem(threads_, &tid, &thread) == 0 ? std::optional(thread) : std::nullopt;
}

void KernelSampler::wait_until(int64_t deadline_ns) const {
  const int64_t left = std::max<int64_t>(deadline_ns - now_ns(), 0);
  const timespec timeout{left / kSecond, left % kSecond};
  pollfd ring{ring_buffer__epoll_fd(ring_.get()), POLLIN, 0};
  ppoll(&ring, 1, &timeout, nullptr);
}

int KernelSampler::take_record(void* self, void* record, size_t size) {
  auto& sampler = *static_cast<KernelSampler*>(self);
  try {
    return (*sampler.handle_)({static_cast<const char*>(record), size}) ? 0 : -1;
  } catch (...) {  // it must not pass through C
    sampler.failure_ = std::current_exception();
    return -1;
  }
}

void KernelSampler::drain(const std::function<bool(std::string_view)>& handle) {
  handle_ = &handle;
  ring_buffer__consume(ring_.get());
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace truestack
