#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "base/error.h"

namespace truestack {

// By the kernel's numbers, some of which older headers lack.
enum class Capability : uint8_t {
  DacOverride = 1,
  DacReadSearch = 2,
  SysPtrace = 19,
  SysAdmin = 21,
  Syslog = 34,
  Perfmon = 38,
  Bpf = 39,
};

bool has_capability(Capability capability);

// Capabilities that are held in one count for nothing with BPF, perf events or outer processes.
bool is_in_user_namespace();

// Those of some capabilities that we lack, and how to get them.
class Lacking {
 public:
  Lacking(std::initializer_list<Capability> wanted);
  void add(Capability wanted);

  explicit operator bool() const { return !lacking_.empty(); }

  // Not if we are root already, or a container has dropped them for good.
  bool would_sudo_do() const;

  std::string names() const;           // CAP_BPF and CAP_PERFMON
  std::string docker_command() const;  // docker run --cap-add BPF --cap-add PERFMON
  Notice remedy() const;               // a sentence

 private:
  std::vector<Capability> lacking_;
};

}  // namespace truestack
