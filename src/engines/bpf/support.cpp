#include "engines/bpf/support.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>

#include "os/process/access.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

using KernelVersion = std::array<uint64_t, 3>;

KernelVersion parse_version(std::string_view text) {
  KernelVersion version{};
  for (uint64_t& number : version) {
    number = take_number(text);
    if (!text.starts_with('.')) break;
    text.remove_prefix(1);
  }
  return version;
}

// There, reading user memory takes a lock that the interrupted code may hold.
bool can_freeze(const KernelVersion& version) {
  const auto within = [&](KernelVersion first, KernelVersion fixed) {
    return first <= version && version < fixed;
  };
  return within({5, 19, 0}, {6, 1, 36}) || within({6, 2, 0}, {6, 3, 10});
}

}  // namespace

std::optional<std::string> why_kernel_is_unfit(std::string_view release, std::string_view version) {
  // Debian's release stays at 6.1.0, and only its version has the real number.
  constexpr std::string_view kDebian = "Debian ";
  const size_t debian = version.find(kDebian);
  const KernelVersion number = parse_version(
      debian == std::string_view::npos ? release : version.substr(debian + kDebian.size()));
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
  if (!has_bpf_capabilities()) {
    return "BPF takes root, or CAP_BPF and CAP_PERFMON, as from docker run --cap-add BPF "
           "--cap-add PERFMON.";
  }
  utsname system{};
  uname(&system);
  if (auto obstacle = why_kernel_is_unfit(system.release, system.version)) return obstacle;
  if (access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return "/sys/kernel/btf/vmlinux is missing. Mount /sys, or use a kernel with "
           "CONFIG_DEBUG_INFO_BTF.";
  }
  return std::nullopt;
}

}  // namespace truestack
