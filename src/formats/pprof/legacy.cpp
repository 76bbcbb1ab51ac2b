#include "formats/pprof/legacy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/text_fields.h"
#include "formats/io/bytes.h"
#include "formats/vmprof/records.h"

namespace truestack {
namespace {

constexpr size_t kOpeningBytes = 256 * 1024;

// gperftools keeps 254 frames. In vmprof's files, a marker's byte shifts this word beyond that.
constexpr uint64_t kMostFrames = 255;

// vmprof began as a copy of this format, and still has its header. Its first files also have the
// same records, but with ids of Python functions among the addresses.
bool is_cpu_profile(std::string_view start, size_t word_bytes, bool big_endian) {
  ByteReader reader(start);
  const auto word = [&] { return reader.integer(word_bytes, big_endian); };
  bool has_record = false;
  try {
    const auto [zero, words, is_java, period, padding] =
        std::array{word(), word(), word(), word(), word()};
    if (zero != 0 || words != 3 || is_java > 1 || period == 0 || padding != 0) return false;
    for (uint64_t count = 1; count != 0; has_record = true) {
      count = word();
      const uint64_t depth = word();
      if (count > UINT32_MAX || depth == 0 || depth > kMostFrames) return false;
      for (uint64_t i = 0; i < depth; ++i) {
        if (word() >= vmprof::kFirstVirtualId) return false;
      }
    }
  } catch (const Malformed&) {
    return has_record;
  }
  return true;
}

bool is_text_profile(std::string_view start) {
  constexpr std::array<std::string_view, 5> kTitles{"heap profile: ", "--- heapz ", "--- threadz ",
                                                    "--- contention", "--- mutex:"};
  if (std::ranges::any_of(kTitles, [&](auto title) { return start.starts_with(title); }))
    return true;
  // Go's counts: `goroutine profile: total 4`.
  std::string_view line = start.substr(0, start.find('\n'));
  take_word(line);
  return line.starts_with(" profile: total ") && start.find(" @ 0x") != std::string_view::npos;
}

}  // namespace

void refuse_legacy_pprof(Input& input) {
  const std::string_view start = input.peek(kOpeningBytes);
  const bool is_cpu = is_cpu_profile(start, 8, false) || is_cpu_profile(start, 4, false) ||
                      is_cpu_profile(start, 8, true) || is_cpu_profile(start, 4, true);
  if (!is_cpu && !is_text_profile(start)) return;
  throw Error(fmt::format(
      "{} is in pprof's legacy {} format, as gperftools writes it, which truestack doesn't read. "
      "Convert it with 'go tool pprof -proto PROGRAM FILE >profile.pb.gz'.",
      input.name(), is_cpu ? "CPU" : "text"));
}

}  // namespace truestack
