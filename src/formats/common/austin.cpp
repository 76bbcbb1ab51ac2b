#include "formats/common/austin.h"

#include <utility>

#include "formats/common/units.h"
#include "formats/io/lines.h"

namespace truestack {

void AustinMetadata::add(std::string_view key, std::string_view value) {
  const auto nanoseconds = [&]() -> std::optional<int64_t> {
    const auto microseconds = parse_integer<uint64_t>(value);
    if (!microseconds) return std::nullopt;
    return nearest_integer(static_cast<double>(*microseconds) * 1e3);
  };
  if (key == "austin") has_started_ = true;
  if (key == "duration") info_.duration_ns = nanoseconds();
  if (has_samples_) return;
  if (key == "interval" && nanoseconds() > 0) info_.measure().period_ns = nanoseconds();
  if (key == "mode") {
    measures_memory_ = value == "memory";
    tells_idleness_ = value == "full" || value == "cpu";
    info_.measure().mode = value == "cpu" ? Mode::Cpu : Mode::Wall;
  }
}

void AustinMetadata::start_samples() {
  if (!std::exchange(has_samples_, true))
    info_.measure().unit = Unit(measures_memory_ ? "bytes" : "microseconds");
}

ThreadState AustinMetadata::state(bool idle) const {
  ThreadState state;
  if (tells_idleness_ || idle) state.set(StateBit::OnCpu, !idle);
  return state;
}

}  // namespace truestack
