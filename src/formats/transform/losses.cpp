#include "formats/transform/losses.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "model/moments.h"

namespace truestack {
namespace {

// By bit.
constexpr std::array<std::string_view, 23> kNames{"whole stacks",
                                                  "sample times",
                                                  "threads",
                                                  "thread names",
                                                  "processes",
                                                  "interpreters",
                                                  "thread states",
                                                  "wait reasons",
                                                  "tasks",
                                                  "memory readings",
                                                  "call counts",
                                                  "line numbers",
                                                  "the lines where functions start",
                                                  "columns",
                                                  "opcodes",
                                                  "which frames are native",
                                                  "the sampling rate",
                                                  "the mode",
                                                  "the count of lost samples",
                                                  "which frames a JIT compiled",
                                                  "that the mode is cpu",
                                                  "how many samples were really taken",
                                                  "allocations"};

constexpr uint32_t only_if(bool present, Detail detail) { return present ? uint32_t{detail} : 0; }

uint32_t details_in_tables(const Profile& profile) {
  const Stacks& stacks = profile.stacks;
  uint32_t details = only_if(profile.threads.size() > 2, kThreads);
  for (uint32_t i = 1; i < stacks.frame_count(); ++i) {
    const Frame& frame = stacks[FrameId{i}];
    const Function& function = stacks[frame.function];
    details |= only_if(frame.line != kUnknown, kLineNumbers) |
               only_if(function.line != kUnknown, kDefinitionLines) |
               only_if(frame.column != kUnknown, kColumns) |
               only_if(frame.opcode != kUnknown, kOpcodes) |
               only_if(function.kind == FrameKind::Jit, kCompiledFrames) |
               only_if(function.kind == FrameKind::Native || function.kind == FrameKind::Kernel,
                       kFrameKinds);
  }
  std::set<int64_t> pids;
  for (uint32_t i = 1; i < profile.threads.size(); ++i) {
    const Thread& thread = profile.threads[ThreadId{i}];
    details |= only_if(thread.name != StringId::None && thread.tid != 0, kThreadNames);
    pids.insert(profile.processes[thread.process].pid);
  }
  if (profile.call_graph) {
    for (const CallGraph::Node& node : profile.call_graph->nodes)
      details |= only_if(node.calls.has_value(), kCallCounts);
  }
  return details | only_if(pids.size() > 1, kProcesses);
}

}  // namespace

void DetailWatcher::add_sample(const Sample& sample) {
  known_states_ |= sample.state.known;
  seen_ |= kWholeStacks | only_if(sample.interpreter != 0, kInterpreters) |
           only_if(sample.wait != WaitReason::None, kWaitReasons) |
           only_if(sample.task != TaskId::None, kTasks) |
           only_if(sample.count != 0 && is_weighed(sample, info_), kObservations);
  ForwardingSink::add_sample(sample);
}

void DetailWatcher::add_memory(const MemoryReading& reading) {
  seen_ |= kMemoryReadings;
  ForwardingSink::add_memory(reading);
}

std::optional<std::string> DetailWatcher::describe_losses(const Profile& profile,
                                                          std::string_view format,
                                                          uint32_t kept) const {
  const Info& info = profile.info;
  // Collecting also shows in the stack, and a mode's own state is the same for every sample.
  const uint32_t states = known_states_ & ~ThreadState::mask(StateBit::InGc) &
                          ~ThreadState::mask(required_bit(info.mode()).value_or(StateBit::InGc));
  uint32_t lost = seen_ | details_in_tables(profile) | only_if(info.has_times, kSampleTimes) |
                  only_if(info.period_ns().has_value(), kRate) |
                  only_if(info.mode() == Mode::Cpu, kCpuMode) |
                  only_if(info.mode() != Mode::Wall && info.mode() != Mode::Cpu, kModeName) |
                  only_if(states != 0, kThreadStates) | only_if(info.quality.lost > 0, kLossCounts);
  lost |=
      only_if(info.heap && std::ranges::none_of(info.measures, &Measure::is_memory), kAllocations);
  lost &= ~kept;
  if (lost == 0) return std::nullopt;
  std::string list;
  for (size_t bit = 0; lost != 0; ++bit, lost >>= 1U) {
    if ((lost & 1U) == 0) continue;
    if (!list.empty()) list += lost == 1 ? " or " : ", ";
    list += kNames.at(bit);
  }
  return fmt::format(
      "{} doesn't keep {}.{}", format, list,
      info.mode() == Mode::Tasks && (kept & kModeName) == 0
          ? " Its weights are task time, summed over all tasks: don't add them to thread time."
          : "");
}

}  // namespace truestack
