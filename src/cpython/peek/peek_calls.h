#pragma once

#include <random>
#include <unordered_map>

#include "cpython/outside/thread_copy.h"

namespace truestack {

// Judges calls that have left no witness in their caller's frame.
//
// Copies of two frames are made a microsecond apart, and in a loop that keeps step with the copying
// they agree again and again on a call that is never made. So the two are watched for a while, in
// turns, and what is seen of each call is remembered.
class CallJudge {
 public:
  CallJudge(const Layout& layout, Memory& memory, CodeCache& codes)
      : layout_(layout), memory_(memory), codes_(codes) {}

  // `call` has the caller, any hidden frames, and the callee. Both have their code. `is_steady`
  // says that all copies which count agree on it.
  bool confirms(std::span<const PythonFrame> call, bool is_steady);

  // Whether it is known to be a true call, or goes on for long enough to show that it is.
  bool proves(std::span<const PythonFrame> call) { return watched(call).is_proven; }

  // A torn copy that puts a callee under the wrong line is rare beside the true calls there. Each
  // of these counts a sighting. The first takes several of this callee; the second only objects to
  // one that is new to a line whose callees are well known.
  bool is_usual(std::span<const PythonFrame> call);
  bool is_no_stranger(std::span<const PythonFrame> call);

 private:
  // Of one function as the callee of one line.
  struct Record {
    bool is_proven = false;  // it once ran there while the caller stayed for a whole watch
    bool recurs = false;     // the caller has left the line and come back within one round
    uint32_t sightings = 0;
    uint32_t at_line = 0;    // looks that found it running, with the caller there before and after
    uint32_t elsewhere = 0;  // the same, with the caller on one other line
  };

  struct Round {
    bool has_seen_callee = false;
    bool has_seen_line = false;
    bool has_left_line = false;
  };

  Record& record_of(std::span<const PythonFrame> call);
  Record& record_of(const PythonFrame& caller, uint64_t callee_key);
  Record& watched(std::span<const PythonFrame> call);
  Round look(std::span<const PythonFrame> call, Record& record);
  void plan_look(const PythonFrame& frame);
  std::optional<PythonFrame> seen_in(size_t look) const;
  std::optional<int32_t> line_in(size_t look, const PythonFrame& frame);
  bool is_linked_in(size_t first_look, std::span<const PythonFrame> call);

  const Layout& layout_;
  Memory& memory_;
  CodeCache& codes_;
  std::unordered_map<uint64_t, Record> records_;
  std::minstd_rand pace_{std::random_device()()};
  std::vector<Transfer> looks_;
  std::vector<char> bytes_;
};

}  // namespace truestack
