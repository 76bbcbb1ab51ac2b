#include "engines/bpf/kernel_sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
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

// An interrupt takes microseconds, so a faster timer would leave no time to run.
constexpr int64_t kFastestTimerNs = 20 * kMicrosecond;
constexpr int64_t kGrowthEveryNs = 100 * kMicrosecond;  // in a thread that only touches pages

// Two to twelve percent short. The kernel's side drops the surplus.
uint64_t timer_for(int64_t period) {
  const auto chance = static_cast<int64_t>(ts_mix(0, static_cast<uint64_t>(now_ns())) >> 1U);
  return static_cast<uint64_t>(
      std::max(period - period / 50 - chance % (period / 10 + 1), kFastestTimerNs));
}

// Without arrivals, a wait that was not walked must be read from outside before it ends.
uint32_t longest_stride_for(int64_t period_ns, bool sees_arrivals) {
  const int64_t slot_ns = (sees_arrivals ? 32 : 8) * kMillisecond;
  return static_cast<uint32_t>(std::max<int64_t>(slot_ns / period_ns, 1));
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

[[noreturn]] void refuse(std::string_view step, int code, bool is_of_perf = false) {
  throw Error(fmt::format("Linux refused to {}: {}. {}", step, describe_errno(code),
                          remedy_for_bpf(code, is_of_perf)));
}

}  // namespace

KernelSampler::KernelSampler(int64_t period_ns, bool native, bool may_watch_growth)
    : object_(nullptr, bpf_object__close),
      ring_(nullptr, ring_buffer__free),
      timers_(static_cast<size_t>(std::max(libbpf_num_possible_cpus(), 1))) {
  if (const auto obstacle = why_no_bpf()) throw Error(*obstacle);
  const size_t ring_bytes =
      ring_bytes_for(may_watch_growth ? std::min(period_ns, kGrowthEveryNs) : period_ns, native);
  load(ring_bytes, may_watch_growth);
  control_ = {.period_ns = static_cast<uint64_t>(period_ns),
              .timer_ns = timer_for(period_ns),
              .wake_bytes = ring_bytes / 4,
              .native = native};
  find_viewpoint();
  make_wake_timers();
  attach_hooks();
  if (!open_timer(static_cast<size_t>(std::max(sched_getcpu(), 0))))
    refuse("open a perf event", errno, true);
}

void KernelSampler::load(size_t ring_bytes, bool may_watch_growth) {
  if (std::getenv("TRUESTACK_BPF_LOG") == nullptr) libbpf_set_print(nullptr);
  object_.reset(bpf_object__open_mem(kBpfObject.data(), kBpfObject.size(), nullptr));
  if (!object_) refuse("open our BPF program", errno);
  const auto resize = [&](const char* name, size_t entries) {
    bpf_map__set_max_entries(bpf_object__find_map_by_name(object_.get(), name),
                             static_cast<uint32_t>(entries));
  };
  resize("scratches", timers_.size());
  resize("wake_timers", timers_.size());
  resize("ring", ring_bytes);
  if (may_watch_growth) resize("page_counts", 16384);
  bpf_program__set_autoload(bpf_object__find_program_by_name(object_.get(), "on_growth"),
                            may_watch_growth);
  if (const int failure = bpf_object__load(object_.get())) refuse("load our BPF program", -failure);
  const int walker = program_named("walk");
  if (bpf_map_update_elem(map_named("walker_slot"), &kOnlyKey, &walker, BPF_ANY) != 0)
    refuse("link our BPF programs", errno);
  threads_ = map_named("threads");
  tasks_ = map_named("tasks");
  ring_.reset(ring_buffer__new(map_named("ring"), take_record, this, nullptr));
  if (!ring_) refuse("map a ring buffer", errno);
}

// The kernel reads its clock between two readings of ours, and the closest pair serves.
void KernelSampler::find_viewpoint() {
  constexpr int kAttempts = 4;
  int64_t best_ns = INT64_MAX;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    bpf_test_run_opts options{.sz = sizeof options};
    const int program = program_named("find_viewpoint");
    const int64_t before = now_ns();
    if (bpf_prog_test_run_opts(program, &options) != 0) refuse("run our BPF program", errno);
    const int64_t span_ns = now_ns() - before;
    if (span_ns >= best_ns) continue;
    best_ns = span_ns;
    ts_control seen{};
    bpf_map_lookup_elem(map_named("control_map"), &kOnlyKey, &seen);
    const int64_t lead_ns = static_cast<int64_t>(seen.viewpoint.clock_offset_ns) - before;
    const bool is_same_clock = lead_ns >= 0 && lead_ns <= span_ns;
    control_.viewpoint = seen.viewpoint;
    control_.viewpoint.clock_offset_ns =
        is_same_clock ? 0 : static_cast<uint64_t>(span_ns / 2 - lead_ns);
  }
}

void KernelSampler::make_wake_timers() {
  for (uint32_t cpu = 0; cpu < timers_.size(); ++cpu) {
    bpf_test_run_opts options{.sz = sizeof options, .ctx_in = &cpu, .ctx_size_in = sizeof cpu};
    if (bpf_prog_test_run_opts(program_named("make_wake_timer"), &options) != 0)
      refuse("run our BPF program", errno);
    if (options.retval != 0) refuse("make a BPF timer", -static_cast<int>(options.retval));
  }
}

void KernelSampler::attach_hooks() {
  const auto attach = [&](const char* tracepoint, const char* program) {
    hooks_.emplace_back(bpf_raw_tracepoint_open(tracepoint, program_named(program)));
    return static_cast<bool>(hooks_.back());
  };
  control_.sees_arrivals =
      std::getenv("TRUESTACK_BPF_NO_ARRIVALS") == nullptr && attach("sched_exit_tp", "on_arrival");
  control_.longest_stride =
      longest_stride_for(static_cast<int64_t>(control_.period_ns), control_.sees_arrivals != 0);
  send_control();
  // A program with typed arguments was given its tracepoint when it was loaded.
  if (!attach(nullptr, "before_arrival") || !attach("sched_switch", "on_leaving") ||
      !attach("sched_process_fork", "on_fork") || !attach("sched_process_exec", "on_exec") ||
      !attach("hrtimer_expire_exit", "after_timer"))
    refuse("attach to a tracepoint", errno);
}

bool KernelSampler::watch_growth() {
  hooks_.emplace_back(bpf_raw_tracepoint_open("rss_stat", program_named("on_growth")));
  return static_cast<bool>(hooks_.back());
}

int KernelSampler::program_named(const char* name) const {
  return bpf_program__fd(bpf_object__find_program_by_name(object_.get(), name));
}

int KernelSampler::map_named(const char* name) const {
  return bpf_object__find_map_fd_by_name(object_.get(), name);
}

void KernelSampler::send_control() {
  bpf_map_update_elem(map_named("control_map"), &kOnlyKey, &control_, BPF_ANY);
}

bool KernelSampler::adopt(pid_t pid, uint64_t identity) {
  const ts_adoption adoption{identity, static_cast<uint64_t>(now_ns())};
  return bpf_map_update_elem(map_named("adoptions"), &pid, &adoption, BPF_ANY) == 0;
}

void KernelSampler::end_adoption(pid_t pid) { bpf_map_delete_elem(map_named("adoptions"), &pid); }

// Nothing, with errno set, on failure.
Descriptor KernelSampler::open_timer(size_t cpu) const {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = control_.timer_ns;
  Descriptor event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (event && ioctl(event.get(), PERF_EVENT_IOC_SET_BPF, program_named("on_timer")) != 0) {
    const int failure = errno;
    event = {};
    errno = failure;
  }
  return event;
}

int64_t KernelSampler::start() {
  for (size_t cpu = 0; cpu < timers_.size(); ++cpu) timers_[cpu] = {open_timer(cpu), now_ns()};
  tuned_ns_ = now_ns();
  control_.start_ns = static_cast<uint64_t>(tuned_ns_);
  send_control();
  return tuned_ns_;
}

void KernelSampler::stop() {
  for (Timer& timer : timers_) timer.event = {};
  hooks_.clear();
}

std::vector<ts_cpu> KernelSampler::cpus() const {
  std::vector<ts_cpu> cpus(timers_.size());
  bpf_map_lookup_elem(map_named("cpus"), &kOnlyKey, cpus.data());
  return cpus;
}

void KernelSampler::mend_timers(int64_t now) {
  const int64_t patience_ns = 100 * kMillisecond + 2 * static_cast<int64_t>(control_.timer_ns);
  const std::vector<ts_cpu> seen = cpus();
  for (size_t cpu = 0; cpu < seen.size(); ++cpu) {
    const int64_t heard_ns =
        std::max(static_cast<int64_t>(seen[cpu].interrupted_ns), timers_[cpu].opened_ns);
    if (std::cmp_greater(seen[cpu].switched_ns, heard_ns) && now - heard_ns > patience_ns)
      timers_[cpu] = {open_timer(cpu), now};
  }
}

void KernelSampler::retune_timers(int64_t now) {
  constexpr int64_t kPeriodsPerTuning = 100;  // each starts the timers afresh
  const auto period_ns = static_cast<int64_t>(control_.period_ns);
  if (now - tuned_ns_ < kPeriodsPerTuning * period_ns) return;
  tuned_ns_ = now;
  control_.timer_ns = timer_for(period_ns);
  for (const Timer& timer : timers_) {
    if (timer.event) ioctl(timer.event.get(), PERF_EVENT_IOC_PERIOD, &control_.timer_ns);
  }
  send_control();
}

uint64_t KernelSampler::unfollowed_threads() const {
  uint64_t count = 0;
  for (const ts_cpu& cpu : cpus()) count += cpu.unfollowed;
  return count;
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
  uint64_t task = 0;
  ts_thread thread{};
  if (bpf_map_lookup_elem(tasks_, &tid, &task) != 0 ||
      bpf_map_lookup_elem(threads_, &task, &thread) != 0)
    return std::nullopt;
  return thread;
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
