#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "formats/io/input.h"
#include "os/io/descriptor.h"

namespace truestack {

// Bytes that are needed again, in any order. A few megabytes stay in memory; more go to a
// nameless file in TMPDIR. Throws Error.
class Spool {
 public:
  Spool() = default;

  // All of `input`, which must be unread. A regular file is used where it is.
  explicit Spool(Input& input);

  void append(std::string_view bytes);
  uint64_t size() const { return file_bytes_ + tail_.size(); }

  // The size of the input that it holds, before that was decompressed.
  uint64_t stored_bytes() const { return stored_bytes_; }

  // Fewer bytes at the end.
  std::string read(uint64_t offset, uint64_t size) const;

  // The bytes from `begin` to `end`, with progress shown as `job`. The spool must outlive it.
  Input stream(uint64_t begin, uint64_t end, std::string name, std::string job) const;

 private:
  void spill();

  Descriptor file_;
  uint64_t file_bytes_ = 0;
  uint64_t stored_bytes_ = 0;
  std::string tail_;
};

}  // namespace truestack
