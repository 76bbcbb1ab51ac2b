#pragma once

#include <cstdint>

// The field numbers of profile.proto, by message.
namespace truestack::pprof {

namespace top {
enum : uint8_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kStartTime = 9,
  kDuration = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
  kLastKnown = 15
};
}
namespace value_type {
enum : uint8_t { kType = 1, kUnit };
}
namespace sample {
enum : uint8_t { kLocation = 1, kValue, kLabel };
}
namespace label {
enum : uint8_t { kKey = 1, kText, kNumber };
}
namespace mapping {
enum : uint8_t { kId = 1, kStart = 2, kLimit = 3, kOffset = 4, kFile = 5, kHasFunctions = 7 };
}
namespace location {
enum : uint8_t { kId = 1, kMapping, kAddress, kLine };
}
namespace function {
enum : uint8_t { kId = 1, kName, kSystemName, kFile, kStartLine };
}

}  // namespace truestack::pprof
