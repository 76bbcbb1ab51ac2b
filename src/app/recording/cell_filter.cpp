#include "app/recording/cell_filter.h"

#include <fmt/core.h>

#include "base/quantity.h"
#include "base/text_fields.h"
#include "os/process/proc.h"
#include "target/process_tree.h"

namespace truestack {
namespace {

// A cell that awaits is in no thread's stack.
constexpr std::string_view kAwaitingMarker = "[awaiting]";

// The shell's work around a cell comes in pieces that are shorter than a CPU timer's tick, so up to
// about this much of it is missed. In a cell that only waits, that would be all of the CPU time.
constexpr double kShellsMissedNs = 10 * kMillisecond;

}  // namespace

CellFilter::CellFilter(const CellOptions& options, pid_t pid, Profile& profile)
    : profile_(profile),
      cuts_(profile.stacks, profile.stacks.intern(options.runner)),
      tid_(parse_integer<uint64_t>(options.thread.value_or("")).value_or(0)) {
  note_elders(pid);
}

void CellFilter::note_elders(pid_t pid) {
  visit_family(pid, [&](pid_t member, pid_t /*parent*/) {
    if (elders_.contains(static_cast<uint64_t>(member))) return false;
    for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", member)))
      elders_[static_cast<uint64_t>(tid)] = Elder::Unseen;
    return true;
  });
}

bool CellFilter::sift(Sample& sample) {
  using enum CellStacks::Place;
  if (is_shells_missed_time(sample)) return false;
  const CellStacks::Cut cut = cuts_[sample.stack];
  const uint64_t tid = profile_.threads[sample.thread].tid;
  // To the kernel's loop a cell is one long callback, which is no stall.
  if (cut.place == Cell && !cut.has_own_loop) sample.callback = 0;
  if (tid == tid_) return sift_own_thread(sample, cut);

  const bool is_in_shell = cut.place != Program && cut.place != Cell;
  if (!is_in_shell) sample.stack = cut.stack;
  const auto elder = elders_.find(tid);
  if (elder == elders_.end()) return true;
  if (elder->second == Elder::Unseen)
    elder->second = cut.runs_cell ? Elder::RunsEarlierCell : Elder::WasIdle;
  return elder->second == Elder::WasIdle && !is_in_shell &&
         (cut.runs_cell || sample.state.is(StateBit::OnCpu));
}

bool CellFilter::sift(HeapChange& change) {
  using enum CellStacks::Place;
  const CellStacks::Cut cut = cuts_[change.stack];
  const uint64_t tid = profile_.threads[change.thread].tid;
  const bool is_in_shell = cut.place != Program && cut.place != Cell;
  if (tid == tid_ || !is_in_shell) change.stack = cut.stack;
  if (tid == tid_) return change.stack != StackId::None;

  const auto elder = elders_.find(tid);
  if (elder == elders_.end()) return true;
  if (elder->second == Elder::Unseen) elder->second = Elder::WasIdle;
  return elder->second == Elder::WasIdle && !is_in_shell;
}

bool CellFilter::is_shells_missed_time(const Sample& sample) {
  const Stacks& stacks = profile_.stacks;
  if (!stacks.is_marker(stacks[sample.stack].frame, kMissedMarker)) return false;
  missed_ns_ += sample.weight * profile_.info.measure().nanoseconds().value_or(0);
  return missed_ns_ <= kShellsMissedNs;
}

bool CellFilter::sift_own_thread(Sample& sample, const CellStacks::Cut& cut) {
  Stacks& stacks = profile_.stacks;
  const bool is_awaiting = cut.place == CellStacks::Place::Loop;
  sample.stack = is_awaiting ? stacks.push({}, stacks.marker(kAwaitingMarker)) : cut.stack;
  return sample.stack != StackId::None;
}

}  // namespace truestack
