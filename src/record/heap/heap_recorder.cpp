#include "record/heap/heap_recorder.h"

#include <fmt/core.h>

#include "os/self/clock.h"
#include "record/heap/families.h"

namespace truestack {
namespace {

constexpr int64_t kDrainHeapsEveryNs = 3 * kMillisecond;
constexpr int64_t kLookPerHeapNs = 250 * kMicrosecond;
constexpr int64_t kSlotNs = 25 * kMillisecond;
constexpr int64_t kSharingPauseFactor = 30;
// A fork that is about to call exec may never report.
constexpr int64_t kAgentIsOverdueNs = 200 * kMillisecond;

}  // namespace

HeapRecorder::HeapRecorder(Recording& recording, Target& target, HeapInfo& info)
    : commons_{recording, target, info.gap_bytes}, info_(info) {}

void HeapRecorder::welcome(std::unique_ptr<AgentLink> link) {
  std::optional<Program::Heritage> heritage = link->channel().heritage();
  if (!heritage) return;
  for (const auto& heap : heaps_) {
    if (heap->pid() == link->pid()) heap->end();
    // A fork may not live long enough for its libraries to be listed.
    if (heap->pid() != link->channel().parent_pid() || heap->program().native() == nullptr)
      continue;
    const Program::Heritage parents = heap->program().heritage();
    if (parents.identity == heritage->identity) heritage->native = parents.native;
  }
  commons_.recording.has_read_python = has_had_agent_ = true;
  const auto& heap =
      heaps_.emplace_back(std::make_unique<ProgramHeap>(commons_, std::move(link), *heritage));
  if (heap->channel().read(&timer::Header::lacks_malloc) != 0) without_malloc_.add(heap->label());
}

void HeapRecorder::drop_ended() {
  std::erase_if(heaps_, [&](const std::unique_ptr<ProgramHeap>& heap) {
    if (!heap->has_ended()) return false;
    lost_by_ended_ += heap->lost_bytes();
    const timer::Retirement retirement = heap->channel().read(&timer::Header::retirement);
    if (retirement == timer::Retirement::Hindered) hindered_.add(heap->label());
    if (retirement == timer::Retirement::LostHooks) unhooked_.add(heap->label());
    return true;
  });
}

void HeapRecorder::look(bool is_last) {
  if (!info_.has_blocks) return;
  const int64_t now = now_ns();
  next_drain_ns_ = now + kDrainHeapsEveryNs;
  AgentHub& hub = *commons_.recording.options.memory->agents;
  hub.wait_until(now);
  for (auto& link : hub.take_new()) welcome(std::move(link));
  const bool is_due = now >= next_look_ns_ || is_last;
  if (is_due)
    next_look_ns_ = now + std::max(kDrainHeapsEveryNs, std::ssize(heaps_) * kLookPerHeapNs);
  for (const auto& heap : heaps_) {
    heap->drain();
    if (is_due) heap->look(is_last);
  }
  drop_ended();
  if (now < next_sharing_ns_) return;
  const int64_t cpu_before = own_cpu_ns();
  share_among_families(heaps_);
  next_sharing_ns_ = now + std::max(kSlotNs, kSharingPauseFactor * (own_cpu_ns() - cpu_before));
}

void HeapRecorder::end_slot(int64_t now) {
  next_slot_ns_ = now + kSlotNs;
  commons_.recording.heap.write(std::min(now, commons_.end_ns) - commons_.recording.start_ns);
}

void HeapRecorder::advance() {
  const int64_t now = now_ns();
  if (now < next_drain_ns_) return;
  look(false);
  if (now >= next_slot_ns_) end_slot(now);
}

void HeapRecorder::flush(int64_t now, bool is_last) {
  if (is_last) commons_.end_ns = now;
  look(is_last);
  end_slot(now);
  info_.lost_bytes = lost_by_ended_;
  for (const auto& heap : heaps_) info_.lost_bytes += heap->lost_bytes();
  commons_.recording.notes.review(now, [&](ProgramNotes& notes) {
    const bool is_overdue =
        now - notes.first_seen_ns() > kAgentIsOverdueNs || (is_last && !has_had_agent_);
    if (is_overdue && info_.has_blocks && !std::exchange(notes.has_agent, true))
      unentered_.add(notes.label);
  });
}

std::vector<std::string> HeapRecorder::omissions() const {
  std::vector<std::string> sentences;
  const auto tell = [&](const SomeProcesses& processes, std::string_view start,
                        std::string_view rest) {
    if (processes.count != 0)
      sentences.push_back(fmt::format("{} {}{}", start, processes.named(), rest));
  };
  tell(unentered_, "memory is missing for",
       ", which the agent could not enter. The usual causes are a Python that is linked "
       "statically or with dlopen, a start through a setuid program, and a running "
       "process that is older than 3.14 or whose main thread was idle throughout.");
  tell(hindered_, "memory was recorded for only a part of the life of",
       ". It entered a sandbox of its own, or truestack was held up for ten seconds.");
  tell(unhooked_, "what was alive at the end is missing for",
       ". It took the hooks out of Python's allocators, as stopping tracemalloc does if that was "
       "started first.");
  tell(without_malloc_, "the memory that C takes from malloc has no stacks in",
       ", whose malloc can't be hooked, as when it is built into the program.");
  if (info_.lost_bytes != 0) {
    sentences.push_back(fmt::format(
        "allocations of about {} are missing, because a buffer was full. Leave truestack more CPU "
        "time, or sample with a larger gap.",
        format_bytes(static_cast<double>(info_.lost_bytes))));
  }
  return sentences;
}

}  // namespace truestack
