#include "os/process/exit_watch.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <optional>

#include "os/process/proc.h"

namespace truestack {
namespace {

// The first version of `struct pidfd_info`, which older kernels' headers lack.
struct ProcessInfo {
  uint64_t mask;
  uint64_t cgroup;
  std::array<uint32_t, 11> ids;
  int32_t exit_code;
};
static_assert(sizeof(ProcessInfo) == 64);

std::optional<int> kept_status(const Descriptor& process) {
  constexpr uint64_t kExit = 1U << 3U;
  ProcessInfo info{.mask = kExit};
  if (ioctl(process.get(), _IOWR(0xFF, 11, ProcessInfo), &info) != 0 || (info.mask & kExit) == 0)
    return std::nullopt;
  return info.exit_code;
}

int wait_status(pid_t pid, const Descriptor& process) {
  constexpr int kExitCodeField = 52;
  // In this order, because the kernel keeps it only from the moment that /proc loses it.
  const auto of_zombie = static_cast<int>(stat_field(read_proc(pid, "stat"), kExitCodeField));
  return kept_status(process).value_or(of_zombie);
}

}  // namespace

ExitWatch::ExitWatch() : poller_(epoll_create1(EPOLL_CLOEXEC)) {}

bool ExitWatch::watch(pid_t pid) {
  if (processes_.contains(pid)) return true;
  Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  epoll_event event{.events = EPOLLIN, .data = {.fd = pid}};
  if (!process || descriptors_are_scarce(process.get()) ||
      epoll_ctl(poller_.get(), EPOLL_CTL_ADD, process.get(), &event) != 0)
    return false;
  processes_[pid] = std::move(process);
  return true;
}

std::vector<ExitWatch::Exit> ExitWatch::take_exits() {
  std::vector<Exit> exits;
  for (epoll_event event{}; epoll_wait(poller_.get(), &event, 1, 0) == 1;) {
    const auto process = processes_.extract(event.data.fd);
    epoll_ctl(poller_.get(), EPOLL_CTL_DEL, process.mapped().get(), nullptr);
    const int status = wait_status(process.key(), process.mapped());
    exits.push_back({process.key(), WIFSIGNALED(status) ? WTERMSIG(status) : 0});
  }
  return exits;
}

}  // namespace truestack
