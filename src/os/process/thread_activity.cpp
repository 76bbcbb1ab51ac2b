#include "os/process/thread_activity.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "os/self/clock.h"
#include "os/self/kernel.h"

namespace truestack {
namespace {

ProcFile task_file(pid_t pid, pid_t tid, std::string_view name) {
  return {pid, fmt::format("task/{}/{}", tid, name)};
}

void append_pids(std::string_view text, std::vector<pid_t>& pids) {
  while (const uint64_t pid = take_number(text)) pids.push_back(static_cast<pid_t>(pid));
}

RunState state_from_letter(std::string_view text) {
  switch (text.empty() ? 'X' : text[0]) {
    case 'R':
      return RunState::Runnable;
    case 'D':
      return RunState::OnDisk;
    case 'T':
    case 't':
      return RunState::Stopped;
    case 'Z':
    case 'X':
      return RunState::Gone;
    default:
      return RunState::Sleeping;
  }
}

}  // namespace

ThreadActivity::ThreadActivity(pid_t pid, pid_t tid)
    : tid_(tid),
      namespace_tid_(tid),
      schedstat_(task_file(pid, tid, "schedstat")),
      status_(task_file(pid, tid, "status")),
      stat_(task_file(pid, tid, "stat")),
      syscall_(task_file(pid, tid, "syscall")),
      children_(task_file(pid, tid, "children")) {}

ThreadActivity::Counters ThreadActivity::read_counters() {
  if (!kernel_counts_arrivals()) return {};
  std::string_view text = schedstat_.read().value_or("");
  Counters counters{.cpu_time_ns = take_number(text)};
  take_number(text);  // time spent runnable
  counters.arrivals = take_number(text);
  return counters;
}

bool ThreadActivity::poll() {
  // Leaving a CPU updates the CPU time and arriving is counted, so equal counters mean an equal
  // state, apart from a woken thread that is still waiting for a CPU.
  const Counters counters = read_counters();
  if (has_counters() && counters == counters_) return state_ == RunState::Running;
  // It was judged to be waiting, yet has run without arriving: the kernel missed an arrival.
  if (state_ == RunState::Runnable && has_counters() && counters.arrivals == counters_.arrivals)
    ++missed_arrivals_;
  if (counters.arrivals != 0) counters_ = counters;
  read_status();
  if (!kernel_counts_arrivals()) read_coarse_cpu_time();
  return true;
}

void ThreadActivity::read_coarse_cpu_time() {
  constexpr int kUserField = 14;
  constexpr int kSystemField = 15;
  const std::string_view stat = stat_.read().value_or("");
  const uint64_t ticks = stat_field(stat, kUserField) + stat_field(stat, kSystemField);
  counters_.cpu_time_ns = std::max(counters_.cpu_time_ns,
                                   ticks * static_cast<uint64_t>(kSecond / sysconf(_SC_CLK_TCK)));
}

bool ThreadActivity::has_stayed_off_cpu() {
  return state_ != RunState::Running && has_counters() && read_counters() == counters_;
}

bool ThreadActivity::has_rested() {
  if (has_counters()) return has_stayed_off_cpu();
  const uint64_t sleeps = sleeps_;
  poll();
  return counts_sleeps_ && !is_busy(state_) && sleeps_ == sleeps;
}

void ThreadActivity::read_status() {
  was_polled_ = true;
  const std::string_view status = status_.read().value_or("");
  state_ = state_from_letter(status_field(status, "State"));
  if (state_ == RunState::Gone) return;
  name_ = status_field(status, "Name");
  namespace_tid_ = innermost_id(status, namespace_tid_);

  // "R" is both running and waiting for a CPU. A running thread has arrived once more than it has
  // left. Some kernels miss an arrival now and then, so the difference is taken anew in each sleep.
  std::string_view sleeps = status_field(status, "voluntary_ctxt_switches");
  counts_sleeps_ = !sleeps.empty();
  sleeps_ = take_number(sleeps);
  const uint64_t departures = sleeps_ + status_number(status, "nonvoluntary_ctxt_switches");
  const auto surplus = static_cast<int64_t>(counters_.arrivals - departures);
  if (state_ != RunState::Runnable) {
    if (surplus != -missed_arrivals_ && has_stayed_off_cpu())
      missed_arrivals_ = std::max<int64_t>(-surplus, 0);
  } else if (surplus > -missed_arrivals_ || !has_stayed_off_cpu()) {
    state_ = RunState::Running;
  }
}

std::optional<BlockedCall> ThreadActivity::blocked_call() {
  static const bool is_told = access("/proc/self/syscall", F_OK) == 0;
  std::string_view text = is_told ? syscall_.read().value_or("") : "";
  // "running", or a call's number and arguments or -1, followed by the two.
  std::string_view place = text.substr(0, text.rfind(' '));
  place = text.substr(std::min(place.rfind(' '), text.size()));
  blocked_sp_ = Address{take_number(place, 16)};
  blocked_pc_ = Address{take_number(place, 16)};
  if (text.empty() || text[0] < '0' || text[0] > '9') return std::nullopt;
  BlockedCall call{.number = static_cast<int64_t>(take_number(text))};
  for (uint64_t& argument : call.arguments) argument = take_number(text, 16);
  return call;
}

int ThreadActivity::last_cpu() {
  constexpr int kProcessorField = 39;
  return static_cast<int>(stat_field(stat_.read().value_or(""), kProcessorField));
}

std::vector<pid_t> ThreadActivity::children() {
  std::vector<pid_t> pids;
  if (kernel_lists_children()) append_pids(children_.read().value_or(""), pids);
  return pids;
}

void ThreadActivity::rest() {
  for (ProcFile* file : {&status_, &stat_, &syscall_, &children_}) file->close();
}

void ThreadActivity::close() {
  rest();
  schedstat_.close();
}

size_t count_threads(const Descriptor& task_folder) {
  constexpr nlink_t kLinksOfAnEmptyFolder = 2;
  struct stat folder{};
  return fstat(task_folder.get(), &folder) == 0
             ? std::max(folder.st_nlink, kLinksOfAnEmptyFolder) - kLinksOfAnEmptyFolder
             : 0;
}

bool kernel_lists_children() {
  // gVisor's list has each thread of a child as another child.
  static const bool listed = !is_gvisor() && access("/proc/thread-self/children", R_OK) == 0;
  return listed;
}

bool kernel_counts_arrivals() {
  static const bool counts = [] {
    own_cpu_ns();  // which brings our first counter up to date
    const std::string own = read_file("/proc/self/schedstat");
    return !own.empty() && own != "0 0 0\n";
  }();
  return counts;
}

std::vector<pid_t> list_children(pid_t pid) {
  constexpr int kParentField = 4;
  std::vector<pid_t> pids;
  if (kernel_lists_children()) {
    for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid)))
      append_pids(task_file(pid, tid, "children").read().value_or(""), pids);
  } else {
    pids = list_ids("/proc");
    std::erase_if(pids, [&](pid_t other) {
      return std::cmp_not_equal(stat_field(read_proc(other, "stat"), kParentField), pid);
    });
  }
  return pids;
}

void visit_family(pid_t root, const std::function<bool(pid_t, pid_t)>& visit) {
  for (std::vector<std::pair<pid_t, pid_t>> pending{{root, 0}}; !pending.empty();) {
    const auto [pid, parent] = pending.back();
    pending.pop_back();
    if (pid == getpid() || !visit(pid, parent)) continue;
    std::vector<pid_t> children = list_children(pid);
    std::ranges::sort(children, std::greater());
    for (const pid_t child : children) pending.emplace_back(child, pid);
  }
}

}  // namespace truestack
