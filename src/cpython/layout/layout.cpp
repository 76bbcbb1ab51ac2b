#include "cpython/layout/layout.h"

#include <fmt/core.h>

#include <string_view>
#include <vector>

#include "base/error.h"
#include "cpython/layout/offsets.h"

namespace truestack {
namespace {

[[noreturn]] void refuse(PythonVersion version, std::string_view cause) {
  const bool newer = version.major() > 3 ||
                     (version.major() == 3 && version.minor() >= supported_minors(false).last);
  throw Error(fmt::format("Python {} {}. truestack reads releases of CPython {}: {}.",
                          version.text(), cause, supported_versions(),
                          newer ? "upgrade truestack, or use one of those" : "use one of those"));
}

}  // namespace

std::string PythonVersion::text() const {
  std::string result = fmt::format("{}.{}.{}", major(), minor(), (hex >> 8U) & 0xFFU);
  if (level() == kReleaseCandidate) result += fmt::format("rc{}", hex & 0xFU);
  if (is_early()) result += fmt::format("{:x}{}", level(), hex & 0xFU);
  return free_threaded ? result + "t" : result;
}

Layout make_layout(PythonVersion version) {
  const std::optional<Layout> layout = compiled_layout(version);
  if (!layout) refuse(version, "is not supported");
  return *layout;
}

std::optional<Layout> make_layout(PythonVersion version, Memory& memory, Address runtime) {
  if (!compiled_layout(version)) refuse(version, "is not supported");
  std::vector<int64_t> words(count_published_words(version));
  if (!memory.read({runtime, words.size() * sizeof(int64_t)}, words.data())) return std::nullopt;
  const std::optional<Layout> layout = published_layout(version, words);
  if (!layout) refuse(version, "has a table of offsets that makes no sense");
  return layout;
}

std::string supported_versions() {
  const MinorVersions usual = supported_minors(false);
  const MinorVersions free_threaded = supported_minors(true);
  return fmt::format("3.{} to 3.{}, and free-threaded 3.{} to 3.{}", usual.first, usual.last,
                     free_threaded.first, free_threaded.last);
}

}  // namespace truestack
