#include "app/recording/sampling.h"

#include <fmt/core.h>

#include "app/files/destination.h"
#include "base/quantity.h"
#include "base/text_fields.h"
#include "os/process/access.h"
#include "source/keeper.h"

namespace truestack {

SamplingPlan::SamplingPlan(const SamplingOptions& given, std::string_view default_rate)
    : command_(given.command) {
  options.period_ns = parse_rate_as_period(given.rate ? *given.rate : default_rate);
  mode = parse_mode(given.mode.value_or("wall"));
  if (is_of_memory(mode)) memory_mode = std::exchange(mode, Mode::Wall);
  options.opcodes = given.opcodes;
  options.tasks = given.tasks || mode == Mode::Tasks;
  options.native = given.native;
  options.debuginfod = given.debuginfod;
  if (given.memory || given.memory_gap || memory_mode) {
    constexpr uint64_t kLargestGap = 1'000'000'000;
    options.memory = {parse_size(given.memory_gap ? *given.memory_gap : kDefaultMemoryGap)};
    if (options.memory->gap_bytes > kLargestGap)
      throw Error("{} must be from 1, for every allocation, to 1GB.", setting("memory-gap"));
  }
  if (given.duration) options.duration_ns = parse_duration(*given.duration);
  if (options.duration_ns == 0) {
    throw Error("the duration must be more than 0. {} to record until the target ends.",
                leave_out("duration"));
  }
  if (given.pid) pid = parse_pid(*given.pid);
  name = pid ? fmt::format("pid{}", *pid) : name_of_command(given.command);
}

void SamplingPlan::keep_source(bool reads, bool is_endless) {
  options.source = std::make_shared<SourceKeeper>(SourceKeeper::Options{!pid, is_endless, reads});
}

pid_t parse_pid(std::string_view text) {
  const auto pid = parse_integer<pid_t>(text);
  if (pid <= 0) throw Error("'{}' is not a process id. Find one with: pgrep -a python", text);
  return process_of(*pid);
}

}  // namespace truestack
