#include "os/process/access.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <cerrno>
#include <csignal>

#include "os/process/proc.h"
#include "os/process/thread_activity.h"
#include "os/process/tracer.h"
#include "os/process/trial.h"
#include "os/self/capabilities.h"
#include "os/self/kernel.h"

namespace truestack {
namespace {

constexpr const char* kDeadlyFilter =
    "a seccomp filter kills whoever calls process_vm_readv. Allow that call, or let it fail with "
    "EPERM.";
constexpr const char* kCheckPolicy = "Check the SELinux or AppArmor policy";

// Yama's kernel.yama.ptrace_scope; 0 if Yama is not in use.
uint64_t ptrace_scope() { return kernel_setting("yama/ptrace_scope"); }

bool is_reading_deadly() {
  static const bool kills = try_filter(SYS_process_vm_readv) == Trial::Killed;
  return kills;
}

bool is_read_call_let_through(pid_t pid) {
  char byte = 0;
  iovec local{&byte, 1};
  iovec nowhere{nullptr, 1};
  return process_vm_readv(pid, &local, 1, &nowhere, 1, 0) >= 0 || errno == EFAULT || errno == ESRCH;
}

bool may_read(pid_t pid) { return is_read_call_let_through(pid) || open_proc(pid, "mem"); }

// Without process_vm_readv there is only /proc/PID/mem, whose mode admits only its owner.
Lacking lacking_to_read(bool is_file_closed) {
  Lacking lacking{Capability::SysPtrace};
  if (is_file_closed && !is_read_call_let_through(getpid())) lacking.add(Capability::DacReadSearch);
  return lacking;
}

Notice takes(std::string_view subject, const Lacking& lacking) {
  return {"{} takes {}. {}", subject, lacking.names(), lacking.remedy()};
}

Notice explain_closed(std::string_view file) {
  const Lacking lacking{Capability::DacReadSearch};
  if (lacking) return takes(fmt::format("opening another user's /proc/PID/{}", file), lacking);
  return fmt::format("/proc/PID/{} can't be opened. {}.", file, kCheckPolicy);
}

std::optional<Notice> why_hidden(pid_t pid, std::string_view file, std::string_view option) {
  if (access(fmt::format("/proc/self/{}", file).c_str(), F_OK) != 0) {
    return fmt::format("there is no /proc/PID/{}. {}", file,
                       change_kernel(fmt::format("Use a kernel with {}.", option)));
  }
  bool is_closed = false;
  visit_family(pid, [&](pid_t member, pid_t /*parent*/) {
    // The files of a process that is exiting become root's.
    is_closed = is_closed || (!open_proc(member, file) && errno == EACCES && may_read(member) &&
                              has_memory(member));
    return !is_closed;
  });
  return is_closed ? std::optional(explain_closed(file)) : std::nullopt;
}

// For when a process of our own user can't be read.
std::optional<Notice> why_yama_refuses(bool is_child) {
  const uint64_t scope = ptrace_scope();
  if (scope >= 3) {
    return "kernel.yama.ptrace_scope is 3, so no process may read another. Lower it in "
           "/etc/sysctl.d and reboot.";
  }
  const Lacking lacking{Capability::SysPtrace};
  if (!lacking || scope == 0 || (scope == 1 && is_child)) return std::nullopt;
  if (scope == 2) return takes("kernel.yama.ptrace_scope is 2, so reading a process", lacking);
  return Notice(
      "kernel.yama.ptrace_scope is 1, so only a launcher may read a process. Start the program "
      "with 'truestack record -- COMMAND', or allow it with 'sudo sysctl "
      "kernel.yama.ptrace_scope=0'. Or else it takes {}. {}",
      lacking.names(), lacking.remedy());
}

std::optional<Notice> why_own_unreadable(Kin kin) {
  if (auto reason = why_no_proc()) return reason;
  if (is_reading_deadly()) return kDeadlyFilter;
  if (!has_failed(try_reading(kin))) return std::nullopt;
  return why_yama_refuses(kin == Kin::Child)
      .value_or(fmt::format("a process that truestack made could not be read. {}.", kCheckPolicy));
}

std::optional<std::string> why_no_stops() {
  if (has_failed(try_filter(SYS_ptrace)))
    return "a seccomp filter refuses ptrace. Allow that call, as Docker's default profile does.";
  const Trial trial = try_stopping();
  if (trial == Trial::Works) return std::nullopt;
  if (trial == Trial::Untried) return "no process could be made to try a stop on. Raise ulimit -u.";
  if (trial == Trial::Harms) {
    return "here, ptrace does not stop and resume a process as it should. " +
           change_kernel("Use Linux itself, without an emulator.");
  }
  return fmt::format("a process that truestack made could not be traced. {}.", kCheckPolicy);
}

}  // namespace

std::optional<Notice> why_no_proc() {
  if (static_cast<pid_t>(status_number(read_file("/proc/self/status"), "Pid")) != getpid()) {
    return "/proc is missing, or belongs to another pid namespace. Mount it with: mount -t proc "
           "proc /proc";
  }
  return std::nullopt;
}

std::optional<Notice> why_children_unreadable(bool insists) {
  if (!insists && ptrace_scope() < 2 && !is_reading_deadly()) return why_no_proc();
  auto reason = why_own_unreadable(Kin::Child);
  if (!reason || why_no_proc() || is_reading_deadly()) return reason;
  return Notice(
      "{} Without that, the timer engine still samples the CPU time of a command that it launches.",
      *reason);
}

std::optional<Notice> why_no_attaching() { return why_own_unreadable(Kin::Unrelated); }

std::optional<Notice> why_others_unreadable() {
  if (why_no_proc() || is_reading_deadly() || ptrace_scope() >= 3) return why_no_attaching();
  const bool is_file_closed = !opens_closed_files();
  // A guarded process's files are root's, so for root they prove nothing.
  const bool has_way_in = !is_file_closed || is_read_call_let_through(getpid());
  if (has_way_in && try_reading(Kin::Guarded) == Trial::Works) return std::nullopt;
  if (const Lacking lacking = lacking_to_read(is_file_closed)) return takes("That", lacking);
  return fmt::format("It is refused even with CAP_SYS_PTRACE. {}.", kCheckPolicy);
}

std::optional<Notice> why_calls_hidden(pid_t pid) {
  return why_hidden(pid, "syscall", "CONFIG_HAVE_ARCH_TRACEHOOK");
}

std::optional<Notice> why_pages_hidden(pid_t pid) {
  return why_hidden(pid, "pagemap", "CONFIG_PROC_PAGE_MONITOR");
}

std::optional<Notice> why_others_calls_hidden() {
  if (auto reason = why_calls_hidden(getpid())) return reason;
  return opens_closed_files() ? std::nullopt : std::optional(explain_closed("syscall"));
}

std::optional<Notice> why_unreadable(pid_t pid) {
  const std::string status = read_proc(pid, "status");
  if (status.empty() && kill(pid, 0) != 0 && errno == ESRCH) {
    return fmt::format("there is no process {}. Find the right pid with: pgrep -a python", pid);
  }
  if (status_field(status, "State").starts_with('Z') && status_number(status, "Threads") <= 1) {
    return fmt::format("process {} has already exited.", pid);
  }
  if (is_reading_deadly()) return kDeadlyFilter;
  if (may_read(pid)) return std::nullopt;
  const std::string refusal = fmt::format("no permission to read process {}", pid);
  const bool is_ours = !status.empty() && status_number(status, "Uid") == getuid();
  // Yama leaves this file open. If it is closed, lowering Yama's scope would not be enough.
  if ((is_ours && open_proc(pid, "maps")) || ptrace_scope() >= 3) {
    if (const auto reason = why_yama_refuses(false)) return Notice("{}: {}", refusal, *reason);
  }
  const Lacking lacking = lacking_to_read((!is_ours || geteuid() != 0) && !opens_closed_files());
  if (!lacking) {
    return fmt::format(
        "{}, even with CAP_SYS_PTRACE. {}, and run truestack in its user namespace or an outer "
        "one.",
        refusal, kCheckPolicy);
  }
  return Notice("{}: {}", refusal,
                takes(is_ours ? "it has more privileges or is not dumpable, so reading it"
                              : "it belongs to another user, so reading it",
                      lacking));
}

std::optional<std::string> why_unstoppable(std::optional<pid_t> pid) {
  static const std::optional<std::string> everywhere = why_no_stops();
  if (everywhere) return everywhere;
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

// No trial, because ptrace is never called unless it is asked for.
Notice offer_stops(const Notice& option) {
  return {"{} gets them{}, but {}.", option,
          is_gvisor() || has_seccomp_filter() ? " if 'truestack doctor' finds that stops work here"
                                              : "",
          kRiskOfStops};
}

pid_t process_of(pid_t id) {
  const auto process = static_cast<pid_t>(status_number(read_proc(id, "status"), "Tgid"));
  return process == 0 ? id : process;
}

}  // namespace truestack
