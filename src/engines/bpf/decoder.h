#pragma once

#include <unordered_map>
#include <vector>

#include "engines/bpf/abi.h"
#include "native/unwind/capture.h"
#include "target/reading.h"

namespace truestack {

inline ts_program program_for_kernel(const Runtime& runtime) {
  return walker_program(runtime.layout, runtime.address);
}

// `record` is a ts_capture. Nothing if it belongs to another event.
std::optional<Capture> decode_capture(std::string_view record, const ts_event& event);

// Turns the walker's records into the stacks that every engine gives.
class Decoder {
 public:
  // `memory` supplies the parts that the kernel could not copy, if the object is still there.
  void add_code(const ts_code& code, const Layout& layout, Memory& memory);

  // The result lasts until the next call of any method.
  Reading decode(const ts_event& event);

  // When true, make the kernel describe all code anew, and call `start_over`. Code stays known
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
