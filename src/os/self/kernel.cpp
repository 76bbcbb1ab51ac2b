#include "os/self/kernel.h"

#include <sys/utsname.h>

#include "base/text_fields.h"
#include "os/process/proc.h"
#include "os/self/clock.h"

namespace truestack {

KernelVersion parse_kernel_version(std::string_view text) {
  KernelVersion version{};
  for (uint64_t& number : version) {
    number = take_number(text);
    if (!text.starts_with('.')) break;
    text.remove_prefix(1);
  }
  return version;
}

uint64_t kernel_setting(const std::string& name) {
  const std::string text = read_file("/proc/sys/kernel/" + name);
  std::string_view digits = text;
  return take_number(digits);
}

bool is_gvisor() {
  static const bool is_claimed = [] {
    utsname system{};
    uname(&system);
    return std::string_view(system.version) == "#1 SMP Sun Jan 10 15:06:54 PST 2016" ||
           std::string_view(system.release).ends_with("gvisor");
  }();
  return is_claimed;
}

int64_t work_clock_ns() { return is_gvisor() ? now_ns() : own_cpu_ns(); }

std::string change_kernel(std::string_view for_linux) {
  return std::string(is_gvisor() ? "Run the program outside gVisor." : for_linux);
}

}  // namespace truestack
