#include "analysis/overview/own_lines.h"

#include "model/function_names.h"

namespace truestack {

FunctionId library_call(const Stacks& stacks, const OwnCode& own, std::span<const FrameId> inner) {
  constexpr size_t kMostWrappers = 3;
  FunctionId first{};
  for (const FrameId frame : inner.first(std::min(inner.size(), kMostWrappers + 1))) {
    const FunctionId function = stacks[frame].function;
    if (own.is_own(function) || stacks[function].kind == FrameKind::Marker) break;
    const std::string& name = stacks[stacks[function].name];
    if (is_anonymous(name)) break;
    const bool wraps = is_closure(name) || (is_named_as_wrapper(name) && !name.ends_with("__"));
    const bool is_private = bare_name(name).starts_with('_') && !name.ends_with("__");
    if (!wraps) return is_private && first != FunctionId::None ? first : function;
    if (first == FunctionId::None) first = function;
  }
  return first;
}

void OwnLines::add(const Sample& sample, StackId place) {
  constexpr int kMostFramesToItsLine = 32;
  const auto frame_of = [&](StackId stack) -> const Frame& {
    return stacks_[stacks_[stack].frame];
  };
  const auto is_nameless = [&](StackId stack) {
    return is_anonymous(stacks_[stacks_[frame_of(stack).function].name]);
  };
  const StringId file = stacks_.file_of(frame_of(place));
  const int32_t number = frame_of(place).line;
  // A lambda is part of the line that it stands on, and so is the library that calls it.
  StackId at = place;
  for (int steps = 0; is_nameless(place) && at != StackId::None && steps < kMostFramesToItsLine;
       ++steps, at = stacks_[at].caller) {
    if (frame_of(at).line == number && stacks_.file_of(frame_of(at)) == file) place = at;
  }
  inner_.clear();
  for (at = sample.stack; at != place; at = stacks_[at].caller) inner_.push_back(stacks_[at].frame);
  std::ranges::reverse(inner_);

  // Some formats have no real lines, so only lambdas join another function's.
  const bool is_joined = number > 0 && is_nameless(place);
  Sums& sums = lines_[{file, number, is_joined ? FunctionId::None : frame_of(place).function}];
  sums.line.frame = stacks_[place].frame;
  sums.line.spent.add(sample);
  sums.callees[library_call(stacks_, own_, inner_)] += sample.weight;
}

std::vector<OwnLine> OwnLines::sorted() const {
  std::vector<OwnLine> lines;
  for (const auto& [key, sums] : lines_) {
    OwnLine& line = lines.emplace_back(sums.line);
    for (const auto& [callee, weight] : sums.callees) {
      if (2 * weight > line.spent.total) line.callee = callee;
    }
  }
  std::ranges::stable_sort(lines, std::greater{},
                           [](const OwnLine& line) { return line.spent.total; });
  return lines;
}

}  // namespace truestack
