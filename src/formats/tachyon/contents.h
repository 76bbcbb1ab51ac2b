#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/io/spool.h"
#include "model/profile.h"

namespace truestack::tachyon {

// What the header and tables say about the sample records.
struct Contents {
  bool big_endian = false;
  bool compressed = false;
  bool is_whole = false;  // otherwise the last frames may be missing
  uint64_t samples = 0;
  uint64_t records_end = 0;
  ProcessId process{};
  std::vector<FrameId> frames;
};

// Reads all but the sample records, and fills in the profile's Info. Throws Error or Malformed.
Contents read_contents(const Spool& file, const std::string& name, Profile& profile);

}  // namespace truestack::tachyon
