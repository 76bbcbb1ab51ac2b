#include "target/native_stops.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <climits>

#include "os/process/tracer.h"

namespace truestack {
namespace {

// Longer than it takes to fill the buffer of a socket.
constexpr int64_t kSteadyNs = 500 * kMicrosecond;
constexpr uint32_t kHarmlessFindings = 3;
constexpr size_t kMostPlaces = 1U << 16U;

mode_t type_of_descriptor(pid_t tid, uint64_t descriptor) {
  struct stat status{};
  stat(fmt::format("/proc/{}/fd/{}", tid, descriptor).c_str(), &status);
  return status.st_mode & S_IFMT;
}

// Whether a call like this one would be cut short if it were long.
bool is_of_risky_kind(pid_t tid, BlockedCall call) {
  const uint64_t descriptor = call.arguments[0];
  // /dev/urandom and /dev/zero look for signals after each page.
  if (call.number == SYS_read) return type_of_descriptor(tid, descriptor) == S_IFCHR;
  if (call.number == SYS_getrandom || call.number == SYS_sendfile) return true;
  if (call.number == SYS_write || call.number == SYS_sendto) call.arguments[2] = UINT64_MAX;
  if (!ends_early_when_woken(call) || type_of_descriptor(tid, descriptor) == S_IFREG) return false;
  const std::string details = read_proc(tid, fmt::format("fdinfo/{}", descriptor));
  return (status_number(details, "flags", 8) & unsigned{O_NONBLOCK}) == 0;
}

bool is_long(const BlockedCall& call) {
  if (call.number == SYS_getrandom) return call.arguments[1] > PIPE_BUF;
  return call.number == SYS_read ? call.arguments[2] > PIPE_BUF : ends_early_when_woken(call);
}

}  // namespace

bool Wakefulness::is_steady(const ThreadActivity& activity) {
  const RunState state = activity.state();
  const bool has_slept = std::exchange(sleeps_, activity.sleeps()) < activity.sleeps();
  // One arrival may follow our own turn on its CPU.
  const bool has_given_way =
      std::exchange(arrivals_, activity.arrivals()) + 1 < activity.arrivals();
  if (!is_busy(state)) {
    steady_from_cpu_ns_ = 0;  // the StopPolicy learns which call this is
  } else if (has_slept || has_given_way) {
    distrust(activity);
  }
  return activity.cpu_time_ns() >= steady_from_cpu_ns_;
}

void Wakefulness::distrust(const ThreadActivity& activity) {
  steady_from_cpu_ns_ = activity.cpu_time_ns() + kSteadyNs;
}

uint64_t NativeStops::place_of(pid_t tid, std::span<const ThreadStack> stacks) {
  auto place = static_cast<uint64_t>(tid);
  for (const ThreadStack& stack : stacks) {
    if (!stack.frames.empty() && stack.frames.back().is_visible())
      place = hash_values(stack.frames.back().code_address, stack.frames.back().unit);
  }
  return place;
}

bool NativeStops::may_stop(uint64_t place, bool is_steady) const {
  const auto found = by_place_.find(place);
  const Findings findings = found == by_place_.end() ? Findings() : found->second;
  const bool is_cleared =
      Tracer::kMendsCalls && !findings.has_write && findings.harmless >= kHarmlessFindings;
  return !findings.has_long_write && (is_steady || is_cleared);
}

void NativeStops::note_stop(uint64_t place, pid_t tid, const std::optional<BlockedCall>& call) {
  if (by_place_.size() > kMostPlaces)
    std::erase_if(by_place_, [](const auto& entry) { return !entry.second.has_long_write; });
  Findings& findings = by_place_[place];
  if (call && is_of_risky_kind(tid, *call)) {
    findings.has_write = true;
    if (ends_early_when_woken(*call)) writers_.insert(tid);
    findings.has_long_write = findings.has_long_write || is_long(*call);
  } else if (!call || call->number != SYS_futex) {
    // Handing the GIL over makes that call at any place.
    findings.harmless = std::min(findings.harmless + 1, kHarmlessFindings);
  }
}

}  // namespace truestack
