#include "engines/bpf/support.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>

#include "native/elf/regular_file.h"
#include "os/process/proc.h"
#include "os/process/trial.h"
#include "os/self/capabilities.h"
#include "os/self/kernel.h"

namespace truestack {
namespace {

// There, reading user memory takes a lock that the interrupted code may hold.
bool can_freeze(const KernelVersion& version) {
  const auto within = [&](KernelVersion first, KernelVersion fixed) {
    return first <= version && version < fixed;
  };
  return within({5, 19, 0}, {6, 1, 36}) || within({6, 2, 0}, {6, 3, 10});
}

// Debian's release stays at 6.1.0, and only its version has the real number. Raspberry Pi OS puts
// its package's epoch first, as in `Debian 1:6.12.47-1+rpt1`.
KernelVersion real_version(std::string_view release, std::string_view version) {
  constexpr std::string_view kDebian = "Debian ";
  const size_t debian = version.find(kDebian);
  if (debian == std::string_view::npos) return parse_kernel_version(release);
  version.remove_prefix(debian + kDebian.size());
  std::string_view package = take_word(version);
  if (package.find(':') != std::string_view::npos) take_until(package, ':');
  return std::max(parse_kernel_version(package), parse_kernel_version(release));
}

// Linux knows no level above 2. Debian's and Ubuntu's kernels add some, at which only
// CAP_SYS_ADMIN opens a perf event.
std::optional<std::string> why_perf_may_be_restricted() {
  const uint64_t level = kernel_setting("perf_event_paranoid");
  const Lacking lacking{Capability::SysAdmin};
  if (level <= 2 || !lacking) return std::nullopt;
  return fmt::format(
      "With kernel.perf_event_paranoid at {}, CAP_PERFMON is not enough on Debian and Ubuntu. "
      "Lower it on the host with 'sysctl kernel.perf_event_paranoid=2', or add {}.",
      level, lacking.names());
}

std::optional<std::string> why_no_right_to_bpf() {
  if (is_in_user_namespace()) {
    return "BPF is refused in a user namespace, as in a rootless container. Run truestack on the "
           "host as root, with -p.";
  }
  const Lacking lacking{Capability::Bpf, Capability::Perfmon};
  if (lacking && !has_capability(Capability::SysAdmin)) {
    const auto restriction = why_perf_may_be_restricted();
    return fmt::format("BPF takes {}{}, as from {}.{}", lacking.would_sudo_do() ? "root, or " : "",
                       lacking.names(), lacking.docker_command(),
                       restriction ? " " + *restriction : "");
  }
  for (const long call : {SYS_bpf, SYS_perf_event_open}) {
    if (has_failed(try_filter(call)))
      return "a seccomp filter refuses bpf or perf_event_open. Allow both calls.";
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> why_kernel_is_unfit(std::string_view release, std::string_view version) {
  const KernelVersion number = real_version(release, version);
  constexpr std::string_view kRemedy = "Use Linux 6.4 or later, or 6.1 from 6.1.36.";
  if (number < KernelVersion{5, 17, 0})
    return fmt::format("Linux {} has no loops in BPF. {}", release, kRemedy);
  if (can_freeze(number)) {
    return fmt::format("Linux {} can freeze when a BPF program reads a process's memory. {}",
                       release, kRemedy);
  }
  return std::nullopt;
}

std::optional<std::string> why_no_bpf() {
  if (is_gvisor()) return "gVisor has no BPF. " + change_kernel("");
  utsname system{};
  uname(&system);
  if (auto obstacle = why_kernel_is_unfit(system.release, system.version)) return obstacle;
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return "/sys/kernel/btf/vmlinux is missing. Mount /sys, or use a kernel with "
           "CONFIG_DEBUG_INFO_BTF.";
  }
  return why_no_right_to_bpf();
}

std::string remedy_for_bpf(int code, bool is_of_perf) {
  if (is_of_perf && code == EACCES) {
    if (const auto restriction = why_perf_may_be_restricted()) return *restriction;
  }
  if (code == ENOSYS) return "Use a kernel with CONFIG_BPF_SYSCALL and CONFIG_PERF_EVENTS.";
  // For a program, EACCES is the verifier's word.
  if (code == EPERM || (is_of_perf && code == EACCES))
    return "Check the SELinux or AppArmor policy, and /sys/kernel/security/lockdown.";
  return "Set TRUESTACK_BPF_LOG=1 for its reasons.";
}

std::optional<Notice> why_no_kernel_names() {
  // Where addresses are hidden, all are zero. Otherwise only the first few may be.
  const std::string start = read_part(open_regular_file("/proc/kallsyms"), 0, kPageBytes);
  if (start.empty()) return "/proc/kallsyms can't be read. Use a kernel with CONFIG_KALLSYMS.";
  for (std::string_view rest = start; auto line = take_whole_line(rest);) {
    if (take_number(*line, 16) != 0) return std::nullopt;
  }
  const Lacking lacking{Capability::Syslog};
  const Notice to_get =
      lacking ? Notice("Seeing them takes {}. {}", lacking.names(), lacking.remedy()) : Notice();
  if (kernel_setting("kptr_restrict") >= 2) {
    return Notice(
        "kernel.kptr_restrict is 2, which hides the kernel's addresses. Lower it on the host with "
        "'sysctl kernel.kptr_restrict=1'.{}{}",
        lacking ? " " : "", to_get);
  }
  return Notice("/proc/kallsyms hides the kernel's addresses. {}",
                lacking ? to_get : "Check the SELinux or AppArmor policy.");
}

}  // namespace truestack
