#include <fmt/core.h>

#include <algorithm>

#include "analysis/stack_weights.h"
#include "base/text.h"
#include "formats/collapsed/collapsed.h"

namespace truestack {
namespace {

std::string label_of(const Stacks& stacks, const Frame& frame) {
  const Function& function = stacks[frame.function];
  std::string label = stacks[function.name];
  if (function.kind == FrameKind::Python && frame.line != kUnknown) {
    label += fmt::format(" ({}:{})", stacks[function.file], frame.line);
  } else if (function.file != StringId::None) {
    label += fmt::format(" ({})", stacks[function.file]);
  }
  std::ranges::replace(label, ';', ',');
  return printable(label);
}

class Writer final : public StackWeights {
 public:
  Writer(const Profile& profile, OutputFile& output) : stacks_(profile.stacks), output_(output) {}

  void finish() override {
    // Frames that differ only in what a label leaves out, such as columns, must share a row.
    Stacks rows;
    std::vector<FrameId> labels(stacks_.frame_count());
    std::vector<StackId> row_of(by_stack().size());
    StackWeights row_weights;
    for (uint32_t i = 1; i < row_of.size(); ++i) {
      const Stack& stack = stacks_[StackId{i}];
      FrameId& label = labels[index_of(stack.frame)];
      if (label == FrameId::None) label = rows.marker(label_of(stacks_, stacks_[stack.frame]));
      row_of[i] = rows.push(row_of[index_of(stack.caller)], label);
      row_weights.add_sample({.weight = by_stack()[i], .stack = row_of[i]});
    }

    std::vector<FrameId> frames;
    for (uint32_t row = 1; row < row_weights.by_stack().size(); ++row) {
      const double weight = row_weights.by_stack()[row];
      if (weight == 0) continue;
      rows.unfold(StackId{row}, frames);
      std::string_view separator;
      for (const FrameId frame : frames) {
        output_.write(std::exchange(separator, ";"));
        output_.write(rows[rows[rows[frame].function].name]);
      }
      output_.write(fmt::format(" {}\n", weight));
    }
  }

 private:
  const Stacks& stacks_;
  OutputFile& output_;
};

}  // namespace

std::unique_ptr<Sink> make_collapsed_writer(const Profile& profile, OutputFile& output) {
  return std::make_unique<Writer>(profile, output);
}

}  // namespace truestack
