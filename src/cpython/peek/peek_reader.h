#pragma once

// Reads the stack of a thread that keeps running.
//
// A read that is retried until it looks good favours slow, steady code. So there is one read, and
// its stack ends where a call can't be confirmed. docs/peek.md has the rules and their reasons.

#include "cpython/outside/exact_reader.h"
#include "cpython/peek/peek_chunks.h"

namespace truestack {

class PeekReader {
 public:
  PeekReader(const Layout& layout, Memory& memory, Objects& objects, CodeCache& codes)
      : layout_(layout),
        program_(walker_program(layout)),
        memory_(memory),
        objects_(objects),
        copies_(layout, memory, codes),
        calls_(layout, memory, codes),
        chunk_stack_(layout, codes, copies_, calls_) {}

  void read(const PythonThread& thread, Footprint& footprint, ThreadStack& stack);

 private:
  void scout(const PythonThread& thread, Footprint& footprint);
  void update_chunks(Footprint& footprint);
  void find_heap_stack(const Footprint& footprint, ThreadStack& stack);
  size_t count_confirmed(std::span<const PythonFrame> frames);
  void remember(const ThreadStack& stack, Footprint& footprint);
  Range extent_of(const PythonFrame& frame) const;

  const Layout& layout_;
  ts_program program_;
  Memory& memory_;
  Objects& objects_;
  PeekCopies copies_;
  CallJudge calls_;
  ChunkStackFinder chunk_stack_;
  Address scouted_root_{};
  std::vector<PythonFrame> executing_;
  std::vector<Chunk> chunks_;
};

}  // namespace truestack
