#include "record/heap/families.h"

namespace truestack {
namespace {

void share_in_family(std::span<ProgramHeap* const> family) {
  int64_t eldest_has = 0;
  int64_t eldest_counts = 0;
  bool knows_shares = true;
  for (ProgramHeap* heap : family) {
    const std::string totals =
        family.size() == 1 ? "" : read_proc(heap->live_tid(), "smaps_rollup");
    const auto bytes_of = [&](std::string_view key) {
      return static_cast<int64_t>(status_number(totals, key) * 1024);
    };
    const int64_t anonymous = bytes_of("Anonymous");
    const int64_t share = bytes_of("Pss_Anon");  // from Linux 5.3
    knows_shares = knows_shares && share != 0;
    eldest_counts += share;
    if (heap == family.front()) {
      eldest_has = anonymous;
    } else if (anonymous != 0) {
      const int64_t own = std::min(anonymous, bytes_of("Private_Dirty"));
      eldest_counts -= own;
      heap->share({anonymous - own, false});
    }
  }
  family.front()->share({knows_shares ? eldest_has - eldest_counts : 0, true});
}

}  // namespace

void share_among_families(std::span<const std::unique_ptr<ProgramHeap>> heaps) {
  std::map<uint64_t, std::vector<ProgramHeap*>> families;
  for (const auto& heap : heaps) families[heap->program().identity()].push_back(heap.get());
  for (const auto& [identity, family] : families) share_in_family(family);
}

}  // namespace truestack
