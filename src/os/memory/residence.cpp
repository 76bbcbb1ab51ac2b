#include "os/memory/residence.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "os/process/proc.h"

namespace truestack {
namespace {

// The kernel's struct pm_scan_arg and struct page_region, which older headers lack.
struct ScanRequest {
  uint64_t size = sizeof(ScanRequest);
  uint64_t flags = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t walk_end = 0;
  uint64_t regions = 0;
  uint64_t region_count = 0;
  uint64_t most_pages = 0;
  uint64_t inverted = 0;
  uint64_t required = 0;
  uint64_t any_of = 0;
  uint64_t returned = 0;
};

struct ScannedRegion {
  uint64_t start, end, categories;
};

}  // namespace

size_t system_page_bytes() {
  static const auto bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return bytes;
}

std::vector<PageState> read_page_states(const Descriptor& page_map, Range range) {
  constexpr uint64_t kPresent = uint64_t{1} << 63U;
  constexpr uint64_t kSwapped = uint64_t{1} << 62U;
  constexpr uint64_t kExclusive = uint64_t{1} << 56U;
  std::vector<uint64_t> entries(range.size / system_page_bytes());
  const size_t size = entries.size() * sizeof(uint64_t);
  const auto offset =
      static_cast<off_t>(value_of(range.start) / system_page_bytes() * sizeof(uint64_t));
  if (std::cmp_not_equal(pread(page_map.get(), entries.data(), size, offset), size)) return {};
  std::vector<PageState> states(entries.size());
  std::ranges::transform(entries, states.begin(), [](uint64_t entry) {
    if ((entry & kPresent) == 0)
      return (entry & kSwapped) != 0 ? PageState::Swapped : PageState::Absent;
    return (entry & kExclusive) != 0 ? PageState::Private : PageState::Shared;
  });
  return states;
}

Residence::Residence(pid_t tid) : page_map_(open_proc(tid, "pagemap")) {}

bool Residence::visit(Range range, const std::function<void(Range)>& take) {
  if (can_scan_ && scan(range, take)) return true;
  return !can_scan_ && read_pages(range, take);
}

bool Residence::scan(Range range, const std::function<void(Range)>& take) {
  constexpr uint64_t kPresent = 1U << 3U;
  constexpr uint64_t kZeroPage = 1U << 5U;
  std::array<ScannedRegion, 256> regions{};
  ScanRequest request{.start = value_of(range.start),
                      .end = value_of(range.end()),
                      .regions = reinterpret_cast<uint64_t>(regions.data()),
                      .region_count = regions.size(),
                      .inverted = kZeroPage,
                      .required = kPresent | kZeroPage,
                      .returned = kPresent};
  while (request.start < request.end) {
    const int count = ioctl(page_map_.get(), _IOWR('f', 16, ScanRequest), &request);
    if (count < 0) {
      can_scan_ = errno != ENOTTY && errno != ENOSYS;
      return false;
    }
    for (const ScannedRegion& each : std::span(regions).first(static_cast<size_t>(count)))
      take({Address{each.start}, each.end - each.start});
    if (std::cmp_less(count, regions.size())) break;
    request.start = regions.back().end;
  }
  return true;
}

bool Residence::read_pages(Range range, const std::function<void(Range)>& take) const {
  constexpr size_t kLargest = size_t{64} << 30U;  // takes a tenth of a second, however empty
  constexpr size_t kPagesAtOnce = 1024;
  if (range.size > kLargest) return false;
  const size_t page_bytes = system_page_bytes();
  for (Address at = range.start; at < range.end();) {
    const std::vector<PageState> states =
        read_page_states(page_map_, {at, std::min(kPagesAtOnce * page_bytes, range.end() - at)});
    const size_t count = states.size();
    if (count == 0) return false;
    for (size_t first = 0, end = 0; first < count; first = end + 1) {
      for (end = first; end < count && is_in_memory(states[end]);) ++end;
      if (end > first) take({at + first * page_bytes, (end - first) * page_bytes});
    }
    at = at + count * page_bytes;
  }
  return true;
}

}  // namespace truestack
