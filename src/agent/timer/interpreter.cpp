#include "agent/timer/interpreter.h"

#include <sys/auxv.h>

#include <bit>

#include "agent/loader/bare.h"
#include "agent/loader/loader.h"
#include "agent/timer/kernel.h"
#include "cpython/layout/offsets.h"

namespace truestack::timer {
namespace {

// From "3.10.4 (main, ...". One that is not a final release passes for an alpha.
uint32_t version_in_banner(std::string_view banner) {
  uint32_t hex = 0;
  for (int part = 0; part < 3; ++part) {
    if (banner.starts_with('.')) banner.remove_prefix(1);
    hex = (hex | (loader::take_digits(banner) & 0xFFU)) << 8U;
  }
  return hex | (banner.starts_with(' ') || banner.starts_with('+') ? 0xF0U : 0xA0U);
}

// Py_GetVersion is among the few functions that may be called before Python has started.
PythonVersion version_of(const int64_t* runtime) {
  if (std::memcmp(runtime, "xdebugpy", sizeof *runtime) == 0)
    return {static_cast<uint32_t>(runtime[1]), runtime[2] == 1};
  if (const auto* hex = find_global<unsigned long>("Py_Version"))
    return {static_cast<uint32_t>(*hex)};
  auto* banner = find_global<const char*()>("Py_GetVersion");
  return {banner == nullptr ? 0 : version_in_banner(banner())};
}

}  // namespace

// Valgrind delivers signals in blocked calls.
bool Interpreter::enter(void (*in_fork)()) {
  // musl's takes no fourth argument, and passes over it.
  auto* at_fork = find_global<int(void (*)(), void (*)(), void (*)(), void*)>(
      loader::is_under_glibc() ? "__register_atfork" : "pthread_atfork");
  const char* preload = loader::find_variable(loader::own_environment(), "LD_PRELOAD");
  const auto* runtime = find_global<int64_t>("_PyRuntime");
  if (at_fork == nullptr || runtime == nullptr ||
      (preload != nullptr && std::strstr(preload, "vgpreload_") != nullptr))
    return false;
  version = version_of(runtime);
  const size_t words = count_published_words(version);
  const std::optional<Layout> layout = published_layout(version, {runtime, words});
  if (!layout || words > std::tuple_size_v<decltype(Header::published)>) return false;
  program = walker_program(*layout, std::bit_cast<Address>(runtime));
  if (const auto* end = find_global<uint64_t>("__libc_stack_end")) main_stack_end = *end;
  return at_fork(nullptr, nullptr, in_fork, nullptr) == 0;
}

void Interpreter::describe(Header& header) const {
  header.pid = own_pid();
  header.parent_pid = static_cast<int32_t>(call(SYS_getppid));
  header.version = version.hex;
  header.is_free_threaded = version.free_threaded ? 1 : 0;
  header.runtime = program.runtime;
  std::memcpy(header.published.data(), std::bit_cast<const void*>(program.runtime),
              count_published_words(version) * sizeof(int64_t));
  header.identity_at = getauxval(AT_RANDOM);
  if (header.identity_at != 0) {
    std::memcpy(header.identity.data(), std::bit_cast<const void*>(header.identity_at),
                header.identity.size());
  }
  const loader::File command(AT_FDCWD, "/proc/self/cmdline", O_RDONLY);
  header.command_size =
      static_cast<uint32_t>(command.read(header.command.data(), header.command.size(), 0));
}

}  // namespace truestack::timer
