#pragma once

#include <unordered_map>
#include <vector>

#include "cpython/walk/types.h"
#include "native/unwind/capture.h"
#include "target/reading.h"

namespace truestack {

// `record` is a ts_capture. Nothing if it was taken at another time.
std::optional<Capture> decode_capture(std::string_view record, uint64_t time_ns);

// Turns the records of a walker that ran in the target's thread into the stacks that every engine
// gives.
class Decoder {
 public:
  // `memory` supplies the parts that the walker could not copy, if the object is still there.
  void add_code(const ts_code& code, const Layout& layout, Memory& memory);

  // Of a running thread. The result lasts until the next call of any method.
  Reading decode(std::span<const ts_state> states, const ts_frame* frames);

  // When true, make the walker describe all code anew, and call `start_over`. Code stays known
  // until the second call, for the records that are under way.
  bool is_full() const;
  void start_over();

 private:
  using Codes = std::unordered_map<uint64_t, CodeCache::Entry>;

  CodeCache::Entry* find_code(uint64_t key);

  Codes codes_;
  Codes older_codes_;
  size_t bytes_ = 0;
  std::vector<Binding> bindings_;
  std::vector<ThreadStack> stacks_;
};

}  // namespace truestack
