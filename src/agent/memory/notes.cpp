#include "agent/memory/notes.h"

#include <algorithm>
#include <bit>

#include "agent/memory/python_hooks.h"
#include "agent/memory/registers.h"
#include "agent/memory/session.h"
#include "agent/timer/connection.h"
#include "agent/timer/kernel.h"

namespace truestack::memory {
namespace {

using timer::Change;
using timer::Happening;
using timer::Lane;

constexpr uint64_t kIdleLookBytes = 256 * 1024;  // a new session is noticed within so many
constexpr uint64_t kRoomForStack = 512 * 1024;
constexpr uint64_t kRoomForFrees = 128 * 1024;  // that no stack may take
constexpr int64_t kPatienceNs = 500'000'000;

// A system call can cost more than all the rest of a sample. So what the kernel has said holds for
// a few milliseconds, and until anything is unmapped. An attached thread is in an allocator only
// with whole frames: the proof that their pages are there is a second line of defence.
uint64_t era_of(int64_t now) {
  constexpr int64_t kEraNs = 4'000'000;
  return ts_mix(static_cast<uint64_t>(now / kEraNs), session->unmappings);
}

// A new filter may kill for any call of ours. Only a thread that is not attached has to make any.
bool is_sandbox_new(const OwnState& state, int64_t now) {
  const uint64_t era = era_of(now);
  const bool may_call =
      session->checked_era != era || (state.address != nullptr && !state.is_attached);
  if (may_call) session->checked_era = era;
  return may_call && timer::seccomp_mode() != session->seccomp_mode;
}

void join_session() {
  OwnThread& own = own_thread;
  own.session = session->number;
  own.tid = timer::own_tid();
  own.random = ts_mix(static_cast<uint64_t>(monotonic_ns()), static_cast<uint64_t>(own.tid));
  own.bindings = {};
}

// One that was killed could not say so.
bool is_recorder_gone() {
  const std::atomic_ref is_over(session->channel.header->is_over);
  if (!timer::is_alive(session->recorder_pid)) is_over = 1;
  return is_over != 0;
}

// Calls `use` with a lane that has so much room, and returns what that does. A thread that has run
// ahead of the recorder waits for it. Once that has been in vain, none waits until there is room.
template <typename Use>
bool with_lane(uint64_t room, Use use) {
  constexpr timespec kNap{0, 200'000};
  int64_t start_ns = 0;
  for (;;) {
    Lane lane(session->channel);
    for (bool is_first = true; is_first || lane; is_first = false) {
      if (lane && lane.has_room_for(room)) {
        if (session->stalled_since_ns != 0 && lane.has_room_for(kRoomForStack))
          session->stalled_since_ns = 0;
        return use(lane);
      }
      if (session->stalled_since_ns != 0 || session->phase != Phase::On || is_recorder_gone())
        return false;
      const int64_t now = monotonic_ns();
      if (start_ns == 0) start_ns = now;
      if (now - start_ns > kPatienceNs) session->stalled_since_ns = now;
      timer::call(SYS_nanosleep, &kNap, nullptr);
    }
  }
}

bool send_change(Lane& lane, Change change) {
  if (change.time_ns == 0) change.time_ns = static_cast<uint64_t>(monotonic_ns());
  change.sequence = std::atomic_ref(session->channel.header->sequence)++;
  return lane.send(&change, sizeof change);
}

bool tell(const Change& change) {
  return with_lane(sizeof change, [&](Lane& lane) { return send_change(lane, change); });
}

// The slot stays taken until then, so that its next block is told of later.
void tell_of_free(uint32_t slot) {
  const bool is_told = tell({.what = Happening::Freed, .slot = slot});
  session->blocks.release(slot);
  if (!is_told) ++std::atomic_ref(session->channel.header->untold_frees);
}

bool send_own_stack(Lane& lane, const OwnState& state, int64_t now) {
  if (state.address == nullptr && !session->channel.is_native) return true;
  ts_bindings& bindings = own_thread.bindings;
  const auto address = std::bit_cast<uint64_t>(state.address);
  if (state.is_attached &&
      std::count(bindings.states, bindings.states + bindings.count, address) == 0)
    bindings = {{address}, bindings.paid_at_ns, 1};
  mcontext_t registers{};
  read_own_registers(registers);
  return lane.send_stack(
      own_python,
      {own_thread.tid, 0, now, bindings, registers, state.address != nullptr,
       state.is_attached && bindings.count == 1, state.is_attached ? era_of(now) : 0},
      kRoomForFrees);
}

bool tell_of_block(uint32_t slot, const void* block, size_t size, const OwnState& state,
                   int64_t now) {
  return with_lane(kRoomForStack, [&](Lane& lane) {
    return send_own_stack(lane, state, now) &&
           send_change(lane, {.what = Happening::Allocated,
                              .tid = own_thread.tid,
                              .slot = slot,
                              .time_ns = static_cast<uint64_t>(now),
                              .address = std::bit_cast<uint64_t>(block),
                              .size = size});
  });
}

}  // namespace

bool is_due(size_t size) {
  OwnThread& own = own_thread;
  ++own.looks;
  own.left += size;
  if (Uncounted::is_on()) return false;
  if (session->phase != Phase::On) {
    own.left = kIdleLookBytes;
    return false;
  }
  look_for_python();
  // A signal's handler may have allocated just now, and taken more than was left.
  uint64_t gap = (own.left < timer::kExactBytes ? own.left : 0) + own.beyond;
  if (own.session != session->number) {
    join_session();
    gap = draw_gap(session->gap_bytes, own.random);
  }
  const bool is_sampled = size > gap || size >= timer::kExactBytes;
  gap = is_sampled ? draw_gap(session->gap_bytes, own.random) : gap - size;
  own.left = is_waiting_for_python ? 0 : std::min(gap, timer::kExactBytes - 1);
  own.beyond = gap - own.left;
  return is_sampled;
}

void* note_allocation(void* block, size_t size) {
  Visit visit;
  if (block == nullptr || !visit.may_go_on()) return block;
  const OwnState state = own_python_state();
  const int64_t now = monotonic_ns();
  if (is_sandbox_new(state, now)) {
    visit.retire(timer::Retirement::Hindered);
    return block;
  }
  BlockTable& blocks = session->blocks;
  // One at this address has been freed by a way that we don't see.
  if (const auto stale = blocks.may_have(block) ? blocks.claim(block) : std::nullopt)
    tell_of_free(*stale);
  const std::optional<uint32_t> slot = blocks.add(block);
  if (slot && tell_of_block(*slot, block, size, state, now)) return block;
  if (slot) blocks.release(*slot);
  std::atomic_ref(session->channel.header->lost_bytes) += std::max(size, session->gap_bytes);
  return block;
}

void note_free(const void* block) {
  Visit visit;
  if (const auto slot = visit.may_go_on() ? session->blocks.claim(block) : std::nullopt)
    tell_of_free(*slot);
}

Reallocation::Reallocation(const void* block) {
  Visit visit;
  if (!visit.may_go_on()) return;
  slot_ = session->blocks.claim(block);
  session_ = session->number;
}

Reallocation::~Reallocation() {
  if (!slot_) return;
  Visit visit;
  if (!visit.may_go_on() || session_ != session->number) return;
  has_failed_ ? session->blocks.restore(*slot_) : tell_of_free(*slot_);
}

void note_mapping(const Change& change) {
  const bool is_new = change.what == Happening::Mapped || change.what == Happening::MappedShared;
  if (!is_new) ++session->unmappings;
  if (is_new ? Uncounted::is_on() : !session->has_mappings) return;
  Visit visit;
  if (!visit.may_go_on()) return;
  session->has_mappings = true;
  if (!tell(change)) ++std::atomic_ref(session->channel.header->untold_frees);
}

}  // namespace truestack::memory
