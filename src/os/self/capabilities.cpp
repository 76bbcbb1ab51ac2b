#include "os/self/capabilities.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "os/process/proc.h"

namespace truestack {
namespace {

std::string_view name_of(Capability capability) {
  switch (capability) {
    case Capability::DacOverride:
      return "DAC_OVERRIDE";
    case Capability::DacReadSearch:
      return "DAC_READ_SEARCH";
    case Capability::SysPtrace:
      return "SYS_PTRACE";
    case Capability::SysAdmin:
      return "SYS_ADMIN";
    case Capability::Syslog:
      return "SYSLOG";
    case Capability::Perfmon:
      return "PERFMON";
    case Capability::Bpf:
      break;
  }
  return "BPF";
}

bool is_in_own_set(std::string_view set, Capability capability) {
  const uint64_t bits = status_number(read_file("/proc/self/status"), set, 16);
  return (bits >> static_cast<unsigned>(capability) & 1U) != 0;
}

}  // namespace

bool has_capability(Capability capability) { return is_in_own_set("CapEff", capability); }

// Only the first namespace has every id.
bool is_in_user_namespace() {
  const Descriptor map = open_proc(getpid(), "uid_map");
  return map && read_to_end(map).value_or("").find("4294967295") == std::string::npos;
}

Lacking::Lacking(std::initializer_list<Capability> wanted) {
  for (const Capability each : wanted) add(each);
}

void Lacking::add(Capability wanted) {
  if (!has_capability(wanted)) lacking_.push_back(wanted);
}

bool Lacking::would_sudo_do() const {
  return geteuid() != 0 && status_number(read_file("/proc/self/status"), "NoNewPrivs") == 0 &&
         std::ranges::all_of(lacking_,
                             [](Capability each) { return is_in_own_set("CapBnd", each); });
}

std::string Lacking::names() const {
  std::string text;
  for (const Capability each : lacking_) {
    if (!text.empty()) text += each == lacking_.back() ? " and " : ", ";
    text += fmt::format("CAP_{}", name_of(each));
  }
  return text;
}

// A container's capabilities reach only its root.
std::string Lacking::docker_command() const {
  std::string text = geteuid() == 0 ? "docker run" : "docker run --user 0";
  for (const Capability each : lacking_) text += fmt::format(" --cap-add {}", name_of(each));
  return text;
}

Notice Lacking::remedy() const {
  if (would_sudo_do()) return {"{}; for a container, use {}.", as_root(), docker_command()};
  return fmt::format("Start truestack with {}, as by {}.", lacking_.size() == 1 ? "it" : "them",
                     docker_command());
}

}  // namespace truestack
