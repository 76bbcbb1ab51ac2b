#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// What a profile may hold beyond functions and their weights. A set of them is a mask.
enum Detail : uint32_t {
  kWholeStacks = 1U << 0U,
  kSampleTimes = 1U << 1U,
  kThreads = 1U << 2U,
  kThreadNames = 1U << 3U,
  kProcesses = 1U << 4U,
  kInterpreters = 1U << 5U,
  kThreadStates = 1U << 6U,
  kWaitReasons = 1U << 7U,
  kTasks = 1U << 8U,
  kMemoryReadings = 1U << 9U,
  kCallCounts = 1U << 10U,
  kLineNumbers = 1U << 11U,
  kDefinitionLines = 1U << 12U,
  kColumns = 1U << 13U,
  kOpcodes = 1U << 14U,
  kFrameKinds = 1U << 15U,
  kRate = 1U << 16U,
  kModeName = 1U << 17U,  // of a mode other than wall and cpu
  kLossCounts = 1U << 18U,
  kCompiledFrames = 1U << 19U,
  kCpuMode = 1U << 20U,
  kObservations = 1U << 21U,  // where one stands for several periods
  kAllocations = 1U << 22U,
  kAllDetails = UINT32_MAX,
};

// Notes which details pass through it, to tell the user which of them a format drops.
class DetailWatcher final : public ForwardingSink {
 public:
  DetailWatcher(const Info& info, Sink& next) : ForwardingSink({&next}), info_(info) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;

  // Nothing if the profile has only details that are `kept`.
  std::optional<std::string> describe_losses(const Profile& profile, std::string_view format,
                                             uint32_t kept) const;

 private:
  const Info& info_;
  uint32_t seen_ = 0;
  uint32_t known_states_ = 0;
};

}  // namespace truestack
