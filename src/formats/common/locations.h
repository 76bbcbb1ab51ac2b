#pragma once

// pprof and OTLP both list a stack's locations innermost first. A location has a Line for each of
// its frames, of which there are several where calls were inlined.

#include <fmt/core.h>

#include <unordered_map>

#include "formats/common/naming.h"
#include "formats/io/protobuf.h"

namespace truestack {

namespace line_field {
enum : uint8_t { kFunction = 1, kLine, kColumn };
}

inline std::string encode_line(int64_t function, const Frame& frame) {
  return number_fields({{line_field::kFunction, function},
                        {line_field::kLine, std::max(frame.line, 0)},
                        {line_field::kColumn, std::max<int64_t>(frame.column, -1) + 1}});
}

// The base of both readers. Throws Malformed, or Error at a limit.
class LocationReader {
 protected:
  LocationReader(std::string name, Stacks& stacks) : name_(std::move(name)), stacks_(stacks) {}

  // `frames_at` is asked once for each location.
  StackId stack_of(const std::vector<uint64_t>& locations, auto frames_at) {
    StackId stack{};
    size_t depth = 0;
    for (size_t i = locations.size(); i-- > 0;) {
      auto found = frames_.find(locations[i]);
      if (found == frames_.end())
        found = frames_.emplace(locations[i], frames_at(locations[i])).first;
      kDepthLimit.check(depth += found->second.size(), name_);
      repeats_.add(found->second.size() * sizeof(Stack));
      for (const FrameId frame : found->second) stack = stacks_.push(stack, frame);
    }
    return without_placeholder(stacks_, stack);
  }

  // Outermost first. `name_frame` gets the number of a line's function. A location without lines is
  // named by its address, as code of `kind` in `library`.
  std::vector<FrameId> frames_of(const std::vector<std::string_view>& lines, uint64_t address,
                                 FrameKind kind, std::string_view library, auto name_frame) {
    if (lines.empty()) {
      const Function unnamed{kind, stacks_.intern(fmt::format("{:#x}", address)),
                             stacks_.intern(library)};
      return {stacks_.intern(Frame{.function = stacks_.intern(unnamed), .address = address})};
    }
    kDepthLimit.check(lines.size(), name_);
    std::vector<FrameId> frames;
    for (const std::string_view bytes : lines) {
      const ProtobufMessage<line_field::kColumn + 1> line(bytes);
      Frame frame = name_frame(line.number(line_field::kFunction));
      frame.line = line_or_unknown(line.signed_number(line_field::kLine));
      frame.column = column_or_unknown(line.signed_number(line_field::kColumn));
      frame.address = address;
      frames.push_back(stacks_.intern(frame));
    }
    std::ranges::reverse(frames);
    return frames;
  }

  std::string name_;
  Stacks& stacks_;
  mutable RepeatMeter repeats_{name_};

 private:
  std::unordered_map<uint64_t, std::vector<FrameId>> frames_;  // by location
};

}  // namespace truestack
