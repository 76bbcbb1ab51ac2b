#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "formats/io/bytes.h"
#include "model/stacks.h"

namespace truestack::speedscope {

// A key of ours, which speedscope ignores: the period in nanoseconds, if weights are whole samples.
constexpr std::string_view kPeriodKey = "truestackPeriod";

// What a file says, before its frames are named: they may come after the samples.
struct Document {
  struct NamedFrame {
    std::string name;
    std::string file;
    int32_t line = kUnknown;
  };

  // An evented profile is held as the spans between its events.
  struct Timeline {
    std::string name;
    std::string unit;
    std::deque<StackId> stacks;
    std::deque<double> weights;
    std::optional<double> first_event;
  };

  std::string exporter;
  std::optional<double> period_ns;
  std::deque<NamedFrame> frames;
  std::deque<Timeline> timelines;
  Stacks paths;  // in which a FrameId is an index into `frames`, plus 1
  std::optional<Malformed> problem;
};

// Keeps what came before a problem. Throws Error at a limit.
Document parse_document(Input& input);

}  // namespace truestack::speedscope
