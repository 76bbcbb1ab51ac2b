#pragma once

#include <cstdint>

#include "formats/io/input.h"
#include "formats/transform/sample_log.h"
#include "model/profile.h"

namespace truestack {

// Holds any reader to the limits on a profile's tables: at each sample, and at each block that is
// read from `input` while this lives. Throws Error.
//
// Once the tables are very large, events wait on disk until the whole input has passed. The next
// sink could otherwise use up the memory before a limit is reached.
class TableLimits final : public Sink {
 public:
  TableLimits(const Profile& profile, Input& input, Sink& next);
  ~TableLimits() override { input_.before_block = nullptr; }

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override { target_->add_memory(reading); }
  void add_loss(const Loss& loss) override { target_->add_loss(loss); }
  void add_heap(const HeapChange& change) override;

  // For when the reader is done. It doesn't finish the next sink.
  void conclude();

 private:
  void admit(uint64_t count);
  void check();

  const Profile& profile_;
  Input& input_;
  Sink& next_;
  SampleLog waiting_;
  Sink* target_ = &next_;
  uint32_t strings_;  // that were measured, or were there before
  uint64_t string_bytes_ = 0;
  uint64_t samples_ = 0;
};

}  // namespace truestack
