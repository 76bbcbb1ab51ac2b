#include "os/process/access.h"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/uio.h>

#include <cerrno>
#include <csignal>

#include "os/process/proc.h"
#include "os/process/tracer.h"

namespace truestack {
namespace {

Notice get_capability() {
  return {"{}; in a container, add the SYS_PTRACE capability (docker run --cap-add SYS_PTRACE).",
          as_root()};
}

bool may_read(pid_t pid) {
  char byte = 0;
  iovec local{&byte, 1};
  iovec nowhere{nullptr, 1};
  return process_vm_readv(pid, &local, 1, &nowhere, 1, 0) >= 0 || errno == EFAULT ||
         errno == ESRCH || open_proc(pid, "mem");
}

}  // namespace

std::optional<int> ptrace_scope() {
  const std::string text = read_file("/proc/sys/kernel/yama/ptrace_scope");
  return text.empty() ? std::nullopt : std::optional(text[0] - '0');
}

bool has_capability(unsigned capability) {
  return (status_number(read_file("/proc/self/status"), "CapEff", 16) >> capability & 1U) != 0;
}

bool has_ptrace_capability() { return has_capability(CAP_SYS_PTRACE); }

bool has_bpf_capabilities() {
  return has_capability(CAP_SYS_ADMIN) || (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));
}

std::optional<Notice> why_no_proc() {
  if (static_cast<pid_t>(status_number(read_file("/proc/self/status"), "Pid")) != getpid()) {
    return "/proc is missing, or belongs to another pid namespace. Mount it with: mount -t proc "
           "proc /proc";
  }
  return std::nullopt;
}

std::optional<Notice> why_children_unreadable() {
  if (auto reason = why_no_proc()) return reason;
  const int scope = ptrace_scope().value_or(0);
  const std::string what_is_left =
      "Without that, the timer engine still samples the CPU time of a command that it launches.";
  if (scope >= 3) {
    return "kernel.yama.ptrace_scope is 3, so no process may read another. Lower it in "
           "/etc/sysctl.d and reboot. " +
           what_is_left;
  }
  if (scope == 2 && !has_ptrace_capability()) {
    return Notice("kernel.yama.ptrace_scope is 2, so reading a process takes CAP_SYS_PTRACE. {} {}",
                  get_capability(), what_is_left);
  }
  return std::nullopt;
}

std::optional<Notice> why_no_attaching() {
  if (auto reason = why_children_unreadable()) return reason;
  if (ptrace_scope() != 1 || has_ptrace_capability()) return std::nullopt;
  return Notice(
      "kernel.yama.ptrace_scope is 1, so only a launcher may read a process. Start the program "
      "with 'truestack record -- "
      "COMMAND', or allow it with 'sudo sysctl kernel.yama.ptrace_scope=0'. Or: {}",
      get_capability());
}

std::optional<Notice> why_unreadable(pid_t pid) {
  const std::string status = read_proc(pid, "status");
  if (status.empty() && kill(pid, 0) != 0 && errno == ESRCH) {
    return fmt::format("there is no process {}. Find the right pid with: pgrep -a python", pid);
  }
  if (status_field(status, "State").starts_with('Z') && status_number(status, "Threads") <= 1) {
    return fmt::format("process {} has already exited.", pid);
  }
  if (may_read(pid)) return std::nullopt;
  const std::string refusal = fmt::format("no permission to read process {}", pid);
  if (has_ptrace_capability() && ptrace_scope() != 3) {
    return refusal +
           ", even with CAP_SYS_PTRACE. Check the SELinux or AppArmor policy, and run truestack in "
           "its user namespace or an outer one.";
  }
  if (status.empty() || status_number(status, "Uid") != getuid()) {
    return Notice("{}: it belongs to another user, so reading it takes CAP_SYS_PTRACE. {}", refusal,
                  get_capability());
  }
  if (const auto reason = why_no_attaching()) return Notice("{}: {}", refusal, *reason);
  return Notice(
      "{}: it has more privileges or is not dumpable, so reading it takes CAP_SYS_PTRACE. {}",
      refusal, get_capability());
}

std::optional<std::string> why_unstoppable(std::optional<pid_t> pid) {
  if (!can_call_ptrace())
    return "a sandbox refuses the ptrace call. In a container, add the SYS_PTRACE capability.";
  // Another truestack is attached only for moments, so one look is not enough.
  constexpr int kLooks = 20;
  uint64_t tracer = 0;
  for (int look = 0; pid && look < kLooks; ++look) {
    tracer = status_number(read_proc(*pid, "status"), "TracerPid");
    if (tracer == 0) break;
    usleep(200);
  }
  if (tracer == 0) return std::nullopt;
  return fmt::format("process {} is already traced by process {}. Detach that debugger first.",
                     *pid, tracer);
}

pid_t process_of(pid_t id) {
  const auto process = static_cast<pid_t>(status_number(read_proc(id, "status"), "Tgid"));
  return process == 0 ? id : process;
}

}  // namespace truestack
