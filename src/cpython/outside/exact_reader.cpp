#include "cpython/outside/exact_reader.h"

#include <algorithm>
#include <bit>

namespace truestack {
namespace {  // also for the walker, whose struct differs from one includer to the next

using FrameSpace = std::array<ts_frame, ThreadCopy::kMaxFrames>;
using walk_event = struct {
  ts_frame* frames;
};
#include "cpython/walk/walk_flags.h"
#include "cpython/walk/walk_frames.h"

// Code comes from the cache, and a frame's key is its entry: that saves most reads in a stop.
struct OutsideWalk : walk {
  ThreadCopy* source;
  Objects* objects;
  CodeCache* codes;
  std::vector<CodeCache::Entry*> met;
  // Pages that no stack reaches are never touched.
  std::unique_ptr<FrameSpace> space = std::make_unique_for_overwrite<FrameSpace>();
};

OutsideWalk& this_threads_walk() {
  thread_local const auto only = std::make_unique<OutsideWalk>();
  return *only;
}

constexpr auto entry_of = [](uint64_t key) { return std::bit_cast<CodeCache::Entry*>(key); };
OutsideWalk& outside(walk* w) { return *static_cast<OutsideWalk*>(w); }

CodeCache::Entry* meet_code(walk* w, uint64_t address) {
  CodeCache::Entry* entry = outside(w).codes->get(Address{address});
  return entry == nullptr ? nullptr : outside(w).met.emplace_back(entry);
}

bool read_target(walk* w, void* to, uint32_t size, uint64_t from) {
  // Which frames to remember depends on their owners.
  const auto bytes = outside(w).source->get({Address{from}, size}, to != &w->frame);
  if (bytes) std::memcpy(to, bytes.bytes().data(), size);
  return static_cast<bool>(bytes);
}

uint32_t frame_limit() { return ThreadCopy::kMaxFrames; }

bool identify_code(walker* walker, uint64_t address) {
  walk* w = walker->walk;
  if (address == w->code_address) return address != 0;
  const auto* entry = meet_code(w, address);
  if (entry == nullptr) return false;
  w->code_address = address;
  w->code_key = std::bit_cast<uint64_t>(entry);
  w->code_units = entry->code.unit_count();
  return true;
}

uint64_t start_of_bytecode_copy(walk* w, const ts_program* p, uint64_t copy) {
  const Address position{word_in(&w->frame, p->frame_position)};
  return value_of(outside(w).codes->bytecode_copy(*entry_of(w->code_key), copy, position));
}

// A frame that has lost its code is being torn down, so no other follows it for sure.
bool measure_frame(walk* w, const ts_program*, uint64_t code, uint64_t* bytes) {
  const auto* entry = meet_code(w, code);
  *bytes = entry == nullptr ? UINT32_MAX : entry->header.frame_bytes;
  return code != 0;
}

bool is_exception(walk* w, const ts_program*, uint64_t value) {
  return !outside(w).objects->is_none(Address{value});
}

}  // namespace

void read_flags(const ts_program& program, ThreadCopy& copy, Objects& objects, ThreadStack& stack) {
  constexpr uint32_t kMostHandlers = 1024;
  const PythonThread& thread = copy.thread();
  OutsideWalk& w = this_threads_walk();
  walker walker{&w, &program};
  w.source = &copy;
  w.objects = &objects;
  copy_struct(&w, &w.state, value_of(thread.address), program.thread_size);
  w.found = {.address = value_of(thread.address),
             .interpreter = value_of(thread.interpreter.address),
             .gil = value_of(thread.interpreter.gil),
             .c_frame = word_in(&w.state, program.thread_c_stack),
             .context_version = int_in(&w.state, program.thread_context_version)};
  read_gil(&w, &program);
  read_jit(&w, &program);
  read_collector(&w, &program, value_of(thread.interpreter.collector));
  read_exception(&walker, &w, &program, kMostHandlers);
  take_flags(w.found, stack);
}

void ExactReader::read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack) {
  constexpr size_t kSpareBytes = 1024;
  constexpr int kMostWalks = 16;
  stack.clear();
  copy_.plan(thread, footprint, {.spare_bytes = kSpareBytes}).fetch(memory_);
  stack.is_gone = copy_.is_gone();
  if (stack.is_gone) return;
  if (!copy_.read_chunks(footprint.chunks)) footprint.chunks.clear();
  for (const Chunk& chunk : footprint.chunks) copy_.get(chunk.frames, false);
  read_flags(program_, copy_, objects_, stack);

  // A walk that has met a dead predecessor of some code is made again, on the same copy.
  OutsideWalk& w = this_threads_walk();
  walker walker{&w, &program_};
  w.codes = &codes_;
  w.event.frames = w.space->data();
  for (int round = 0; round < kMostWalks; ++round) {
    w.met.clear();
    w.code_address = w.earlier_frames = w.found.frame_count = w.found.is_truncated = 0;
    walk_frames(&walker);
    if (!w.found.is_unsure) std::erase_if(w.met, [&](auto* each) { return codes_.is_old(*each); });
    codes_.verify(w.met);
    if (std::ranges::none_of(w.met, &CodeCache::Entry::is_replaced)) break;
  }
  take_frames(w.found, w.event.frames, entry_of, stack);

  footprint.extras.clear();
  copy_.add_extras_to(footprint);
  for (const PythonFrame& frame : stack.frames) {
    if (frame.owner != FrameOwner::Thread)
      footprint.extras.push_back({frame.address, static_cast<size_t>(program_.frame_size)});
  }
  footprint.root = stack.frames.empty() ? Address::Null : stack.frames.front().address;
}

void ExactReader::verify_old_code(ThreadStack& stack) {
  entries_.clear();
  for (const PythonFrame& frame : stack.frames) {
    // Sleepers are read one right after the other, and share most of their code.
    if (frame.code != nullptr && !codes_.was_just_verified(*frame.code))
      entries_.push_back(frame.code);
  }
  codes_.verify(entries_);
  const auto replaced = std::ranges::find_if(stack.frames, [](const PythonFrame& frame) {
    return frame.code != nullptr && frame.code->is_replaced;
  });
  stack.cut(static_cast<size_t>(replaced - stack.frames.begin()));
}

}  // namespace truestack
