#include "record/heap/program_heap.h"

#include <fmt/core.h>

#include <cmath>

#include "model/books.h"
#include "os/self/clock.h"
#include "target/process_label.h"

namespace truestack {
namespace {

using timer::Happening;
using timer::Header;

constexpr int64_t kSurveyPauseFactor = 10;
constexpr int64_t kHeapExecCheckEveryNs = 20 * kMillisecond;
constexpr uint64_t kSmallestMarkerChange = 250'000;

uint64_t excess_of(uint64_t bytes, uint64_t over) { return bytes - std::min(bytes, over); }

Program& inheriting(Program& program, const Program::Heritage& heritage, pid_t parent_pid) {
  program.inherit(heritage, parent_pid);
  return program;
}

}  // namespace

ProgramHeap::ProgramHeap(HeapCommons& commons, std::unique_ptr<AgentLink> link,
                         const Program::Heritage& heritage)
    : commons_(commons),
      link_(std::move(link)),
      program_(commons.target, pid()),
      notes_(commons.recording.notes.of(
          pid(), inheriting(program_, heritage, channel().parent_pid()).identity())),
      origins_(commons.recording, program_, pid(), *notes_),
      label_(label_of_process(pid(), heritage.command)),
      is_fork_(channel().read(&Header::is_fork) != 0),
      earlier_bytes_(std::min(channel().read(&Header::earlier_bytes), uint64_t{1} << 48U)) {
  if (is_fork_) sharing_ = {static_cast<int64_t>(earlier_bytes_), false};
  notes_->has_agent = true;
  if (notes_->process) return;
  notes_->process = commons.recording.interner.add_process(
      pid(), {channel().parent_pid(), heritage.command}, heritage.runtime.version.text());
}

// Gives the time from the start.
int64_t ProgramHeap::in_order(int64_t now) {
  return latest_ns_ =
             std::max(latest_ns_, std::min(now, commons_.end_ns) - commons_.recording.start_ns);
}

void ProgramHeap::take_back(const Block& block, HeapEvent event, int64_t time_ns) {
  block_bytes_ -= block.lot->alive;
  commons_.recording.heap.take_back(block.lot, block.lot->alive, event, time_ns);
}

void ProgramHeap::take(const timer::Change& change, const Reading& reading, int64_t now) {
  const int64_t time_ns = in_order(now);
  const Range range{Address{change.address}, change.size};
  if (change.what == Happening::Allocated || change.what == Happening::Freed) {
    if (const auto old = blocks_.extract(change.slot))
      take_back(old.mapped(), HeapEvent::Freed, time_ns);
    if (change.what == Happening::Freed) return;
    // A block stands for those like it that were passed over.
    const auto size = static_cast<double>(change.size);
    const bool is_estimate = commons_.gap_bytes > 1 && change.size < timer::kExactBytes;
    const double chance =
        is_estimate ? -std::expm1(-size / static_cast<double>(commons_.gap_bytes)) : 1;
    const auto bytes = static_cast<uint64_t>(std::llround(size / chance));
    const auto lot = commons_.recording.heap.add(origins_.of_reading(change.tid, reading, now),
                                                 bytes, bytes != change.size, time_ns);
    blocks_[change.slot] = {lot, change.address};
    block_bytes_ += bytes;
    growth_.note_block(lot, time_ns);
    return;
  }
  if (change.what == Happening::Unmapped)
    mappings_.unmap(range, time_ns);
  else if (change.what == Happening::Moved)
    mappings_.move({Address{change.old_address}, change.old_size}, range, time_ns);
  else
    mappings_.map(range, change.what == Happening::MappedShared, time_ns);
  surveyed_.reset();
}

// The agent's table shows which blocks are gone. Nothing shows which mappings are.
void ProgramHeap::find_untold_frees() {
  std::erase_if(blocks_, [&](const auto& entry) {
    const bool is_gone = channel().block_in(entry.first) != entry.second.address;
    if (is_gone) take_back(entry.second, HeapEvent::Freed, latest_ns_);
    return is_gone;
  });
  given_up_ += mappings_.private_bytes() + mappings_.shared_bytes();
  mappings_.give_up(HeapEvent::Freed, latest_ns_);
}

void ProgramHeap::drain() {
  if (has_ended_) return;
  const timer::Retirement retirement = channel().read(&Header::retirement);
  const uint64_t untold_frees = channel().read(&Header::untold_frees);
  const int64_t before = now_ns();
  // In a time namespace the target's clock is far from ours.
  const auto on_our_clock = [&](uint64_t time_ns) {
    return static_cast<int64_t>(std::min(time_ns, static_cast<uint64_t>(before)));
  };
  link_->channel().drain_changes(program_.python()->runtime().layout, program_.memory(),
                                 [&](const timer::Change& change, const Reading& reading) {
                                   const int64_t now = on_our_clock(change.time_ns);
                                   if (now < commons_.end_ns) take(change, reading, now);
                                 });
  if (std::exchange(untold_frees_, untold_frees) != untold_frees) find_untold_frees();
  if (retirement == timer::Retirement::None) return;
  const bool is_known = retirement != timer::Retirement::LostHooks;
  give_up(is_known ? HeapEvent::Left : HeapEvent::Freed,
          in_order(on_our_clock(channel().read(&Header::retired_at_ns))));
}

void ProgramHeap::end() {
  drain();
  if (!has_ended_) give_up(HeapEvent::Left, in_order(now_ns()));
}

void ProgramHeap::give_up(HeapEvent event, int64_t time_ns) {
  growth_.add(0, origins_.at_work(commons_.recording.start_ns + time_ns), time_ns, true);
  for (const auto& [slot, block] : std::exchange(blocks_, {})) take_back(block, event, time_ns);
  mappings_.give_up(event, time_ns);
  for (auto& [name, pile] : markers_)
    pile.shrink(commons_.recording.heap, pile.bytes(), event, time_ns);
  has_ended_ = true;
}

// Nothing once it has exited. The first thread may do so before the others.
std::optional<ProgramHeap::Resident> ProgramHeap::read_resident() {
  std::string_view pages = statm_.read().value_or("");
  if (take_number(pages) != 0) {
    const uint64_t all = take_number(pages) * system_page_bytes();
    const uint64_t in_files = take_number(pages) * system_page_bytes();
    return Resident{excess_of(all, in_files), in_files};
  }
  for (const pid_t tid : list_ids(fmt::format("/proc/{}/task", pid()))) {
    if (tid == live_tid_ || !has_memory(tid)) continue;
    program_.read_through(live_tid_ = tid);
    statm_ = ProcFile(pid(), fmt::format("task/{}/statm", tid));
    return resident_;
  }
  return std::nullopt;
}

// Whether what has just been read is surely this program's. It may have overwritten its identity,
// or forbidden us to read it.
bool ProgramHeap::is_still_there(int64_t now) {
  if (channel().has_retired()) return false;
  if (program_.is_intact()) return true;
  if (now < next_exec_check_ns_) return is_hidden_;
  next_exec_check_ns_ = now + kHeapExecCheckEveryNs;
  if (link_->is_unmapped(live_tid_)) end();
  return is_hidden_ = !has_ended_ && has_memory(live_tid_);
}

void ProgramHeap::look(bool is_last) {
  if (has_ended_) return;
  const int64_t now = now_ns();
  const std::optional<Resident> resident = read_resident();
  if (!resident) {
    end();
    return;
  }
  MappedMemory::Survey survey;
  if (!mappings_.is_empty() && surveyed_ != resident && (now >= next_survey_ns_ || is_last)) {
    const int64_t cpu_before = own_cpu_ns();
    Residence residence(live_tid_);
    survey = mappings_.survey(residence);
    surveyed_ = resident;
    next_survey_ns_ = now + kSurveyPauseFactor * (own_cpu_ns() - cpu_before);
  }
  if (!is_still_there(now)) return;

  const int64_t time_ns = in_order(now);
  const SharedOrigin at_work = origins_.at_work(now);
  const uint64_t shared_before = mappings_.shared_bytes();
  mappings_.take(survey, at_work, time_ns);
  growth_.add(excess_of(resident->anonymous, resident_.anonymous) +
                  excess_of(mappings_.shared_bytes(), shared_before),
              at_work, time_ns, is_last);
  resident_ = *resident;
  // Until the survey has caught up, new pages of a mapping would pass for something else.
  if (mappings_.is_empty() || surveyed_ == resident) balance(*resident, time_ns);
}

// Blocks may explain more than is resident: by chance, or because they have yet to be written.
void ProgramHeap::balance(const Resident& resident, int64_t time_ns) {
  const auto own = static_cast<uint64_t>(
      std::max<int64_t>(static_cast<int64_t>(resident.anonymous) - sharing_.counted_elsewhere, 0));
  const uint64_t rest = excess_of(own, block_bytes_ + mappings_.private_bytes());
  const auto still_shared = static_cast<uint64_t>(std::max<int64_t>(sharing_.counted_elsewhere, 0));
  const uint64_t earlier = std::min(rest, excess_of(earlier_bytes_, still_shared));
  const uint64_t files = excess_of(resident.in_files, mappings_.shared_bytes());
  for (const auto& [name, bytes] :
       {std::pair(kProgramFilesMarker, sharing_.counts_files ? files : 0),
        {is_fork_ ? kInheritedMarker : kEarlierMemoryMarker, earlier},
        {kNotReturnedMarker, rest - earlier}}) {
    Pile& pile = markers_[name];
    if (bytes >= pile.bytes() + kSmallestMarkerChange)
      pile.grow(commons_.recording.heap, origins_.of_books(name), bytes - pile.bytes(), time_ns);
    else if (pile.bytes() >= bytes + kSmallestMarkerChange)
      pile.shrink(commons_.recording.heap, pile.bytes() - bytes, HeapEvent::Freed, time_ns);
  }
}

}  // namespace truestack
