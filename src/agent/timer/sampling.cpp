#include "agent/timer/sampling.h"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>

#include "agent/timer/kernel.h"
#include "agent/timer/own_memory.h"

namespace truestack::timer {
namespace {  // also for the walker, whose struct differs from one includer to the next

using walk_event = Event;
#include "cpython/walk/walk_thread.h"

// The writing end of one lane.
struct Ring {
  // Whatever the recorder has left in the cursors, this stays within the ring.
  bool has_room_for(uint64_t size) const {
    const uint64_t used = written - std::atomic_ref(cursors->read).load(std::memory_order_acquire);
    return used <= capacity && room_for_record(size) + spare <= capacity - used;
  }

  bool send(const void* record, uint64_t size) {
    if (!has_room_for(size)) return false;
    put(written, &size, sizeof size);
    put(written + sizeof size, record, size);
    written += room_for_record(size);
    std::atomic_ref(cursors->written).store(written, std::memory_order_release);
    return true;
  }

  void put(uint64_t position, const void* from, uint64_t size) const {
    const uint64_t first = std::min(size, capacity - position % capacity);
    std::memcpy(bytes + position % capacity, from, first);
    std::memcpy(bytes, static_cast<const char*>(from) + first, size - first);
  }

  LaneCursors* cursors;
  char* bytes;
  uint64_t capacity;
  uint64_t written;
  uint64_t spare;
};

struct OwnWalk : walk {
  Ring ring;
  OwnMemory memory;
  bool is_attached;
  std::array<uint64_t, 8192> known_code;  // a key that is pushed out is only sent again
  ts_capture capture;
};

OwnWalk& own(walk* w) { return *static_cast<OwnWalk*>(w); }
uint64_t& place_of_code(walk* w) {
  return own(w).known_code[w->code_key % own(w).known_code.size()];
}

// While a thread has the GIL, or is attached, nobody else frees what its frames hold. Otherwise
// another may, as when Python exits beside a daemon thread.
bool read_target(walk* w, void* to, uint32_t size, uint64_t from) {
  OwnMemory& memory = own(w).memory;
  const bool is_unshared = (own(w).is_attached && w->is_searching == 0) ||
                           (w->is_among_frames != 0 && w->found.holds_gil != 0);
  return is_unshared ? memory.read_unshared(to, size, from) : memory.read(to, size, from);
}

uint64_t clock_ns() { return static_cast<uint64_t>(read_ns(CLOCK_MONOTONIC)); }
uint32_t frame_limit() { return TS_MAX_FRAMES; }
void sign_code(walk* w) { w->code.kind = TS_CODE; }
bool is_code_known(walk* w) { return place_of_code(w) == w->code_key; }

bool send_code(walk* w, uint64_t size) {
  if (!own(w).ring.send(&w->code, size)) return false;
  place_of_code(w) = w->code_key;
  return true;
}

// In the order of ptrace. Returns the stack pointer.
uint64_t copy_registers(const mcontext_t& context, uint64_t* words) {
#ifdef __aarch64__
  words = std::ranges::copy(context.regs, words).out;
  words[0] = context.sp;
  words[1] = context.pc;
  return context.sp;
#else
  constexpr std::array<int, 20> kOrder{
      REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX, REG_R11, REG_R10,    REG_R9,  REG_R8,
      REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI, REG_RAX, REG_RIP, REG_CSGSFS, REG_EFL, REG_RSP};
  for (const int index : kOrder) *words++ = static_cast<uint64_t>(context.gregs[index]);
  return static_cast<uint64_t>(context.gregs[REG_RSP]);
#endif
}

// The C library puts a thread's descriptor above its stack. The first thread's is elsewhere.
bool send_capture(OwnWalk& w, const Interpreter& python) {
  constexpr uint64_t kPageBytes = 4096;
  const uint64_t start = w.stack_pointer;
  const uint64_t end = w.thread_pointer > start ? w.thread_pointer : python.main_stack_end;
  const uint64_t wanted = std::min<uint64_t>(end - start, sizeof w.capture.stack);
  uint64_t size = w.memory.read(w.capture.stack, wanted, start) ? wanted : 0;
  // A coroutine's stack may lie anywhere, and ends at the first page that can't be read.
  for (uint64_t step = 0; size < wanted; size += step) {
    step = std::min(wanted - size, kPageBytes - (start + size) % kPageBytes);
    if (!w.memory.read(&w.capture.stack[size], step, start + size)) break;
  }
  w.capture.kind = TS_CAPTURE;
  w.capture.time_ns = w.event.time_ns;
  return w.ring.send(&w.capture, offsetof(ts_capture, stack) + size);
}

}  // namespace

struct Workspace {
  bool is_taken;
  OwnWalk walk;
};

size_t workspace_bytes() { return sizeof(Workspace); }

Lane::Lane(const Channel& channel) : channel_(channel) {
  for (uint32_t lane = 0; lane < channel.lane_count; ++lane) {
    if (std::atomic_ref(channel.workspaces[lane].is_taken).exchange(true)) continue;
    workspace_ = &channel.workspaces[lane];
    Ring& ring = workspace_->walk.ring;
    ring.capacity = channel.shape.ring_bytes;
    ring.bytes = reinterpret_cast<char*>(channel.table()) + channel.shape.table_bytes() +
                 lane * ring.capacity;
    ring.cursors = &channel.header->lanes[lane];
    ring.spare = 0;
    return;
  }
}

Lane::~Lane() {
  if (workspace_ != nullptr)
    std::atomic_ref(workspace_->is_taken).store(false, std::memory_order_release);
}

bool Lane::has_room_for(uint64_t size) const { return workspace_->walk.ring.has_room_for(size); }

bool Lane::send(const void* record, uint64_t size) {
  workspace_->walk.ring.spare = 0;
  return workspace_->walk.ring.send(record, size);
}

bool Lane::send_stack(const Interpreter& python, const Moment& moment, uint64_t spare) {
  OwnWalk& w = workspace_->walk;
  w.ring.spare = spare;
  if (!w.ring.has_room_for(offsetof(Event, frames))) return false;
  w.memory.forget(moment.tid, moment.era);
  w.is_attached = moment.is_attached;
  w.thread_pointer = std::bit_cast<uint64_t>(__builtin_thread_pointer());
  w.stack_pointer = copy_registers(moment.registers, w.capture.registers);
  w.code_salt = ts_mix(1, std::atomic_ref(channel_.header->code_epoch).load());
  Event& event = w.event;
  event.state_count = w.is_code_unsent = 0;
  walker reader{&w, &python.program};
  const uint32_t frame_count = moment.may_run_python ? walk_thread(&reader, &moment.bindings) : 0;

  event.kind = TS_EVENT;
  event.tid = moment.tid;
  event.time_ns = static_cast<uint64_t>(moment.time_ns);
  event.ticks = moment.ticks;
  if (moment.ticks != 0) call(SYS_prctl, PR_GET_NAME, event.name.data());
  return w.is_code_unsent == 0 && (!channel_.is_native || send_capture(w, python)) &&
         w.ring.send(&event, offsetof(Event, frames) + frame_count * sizeof(ts_frame));
}

}  // namespace truestack::timer
