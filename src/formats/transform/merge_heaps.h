#pragma once

#include <cstdint>
#include <vector>

#include "formats/transform/merge_rows.h"
#include "formats/transform/sample_log.h"

namespace truestack {

// One input's changes of the heap, and its place in the merged profile.
struct HeapPart {
  uint64_t log_begin = 0;
  uint64_t log_end = 0;
  int64_t offset_ns = 0;
  int64_t end_ns = 0;
  MergedIds ids;
};

// Makes one stream in order of time of `parts`, which are in order of their offsets. What a part
// has alive at its end goes with it, because the next period of a recording states that again.
void merge_heaps(const std::vector<HeapPart>& parts, const SampleLog& log, Sink& sink);

}  // namespace truestack
