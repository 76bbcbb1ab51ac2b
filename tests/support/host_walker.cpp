#include "host_walker.h"

#include <unordered_set>

namespace truestack {
namespace {  // the walker's struct differs from one includer to the next
using walk_event = ts_event;
#include "cpython/walk/walk_thread.h"
}  // namespace

struct HostWalk : walk {
  HostWalk(const Runtime& of, Memory& in) : walk{}, runtime(of), memory(in) {}

  const Runtime& runtime;
  Memory& memory;
  ts_program program = walker_program(runtime.layout, runtime.address);
  ts_bindings last_bindings{};
  std::unordered_set<uint64_t> known;
  Decoder decoder;
};

HostWalker::HostWalker(const Runtime& runtime, Memory& memory)
    : walk_(std::make_unique<HostWalk>(runtime, memory)) {}

HostWalker::~HostWalker() = default;

std::span<const ThreadStack> HostWalker::read(Address thread_pointer, Address stack_pointer) {
  walker walker{walk_.get(), &walk_->program};
  walk_->thread_pointer = value_of(thread_pointer);
  walk_->stack_pointer = value_of(stack_pointer);
  walk_thread(&walker, &walk_->last_bindings);
  const ts_event& event = walk_->event;
  return walk_->decoder.decode({event.states, event.state_count}, event.frames).stacks;
}

namespace {

HostWalk& host(walk* w) { return *static_cast<HostWalk*>(w); }

bool read_target(walk* w, void* to, uint32_t size, uint64_t from) {
  if (size == 0 || host(w).memory.read({Address{from}, size}, to)) return true;
  std::memset(to, 0, size);  // as the kernel does
  return false;
}

uint64_t clock_ns() { return 0; }
uint32_t frame_limit() { return TS_MAX_FRAMES; }
void sign_code(walk* w) { w->code.kind = TS_CODE; }
bool is_code_known(walk* w) { return host(w).known.contains(w->code_key); }

bool send_code(walk* w, uint64_t /*size*/) {
  host(w).known.insert(w->code_key);
  host(w).decoder.add_code(w->code, host(w).runtime.layout, host(w).memory);
  return true;
}

}  // namespace
}  // namespace truestack
