#include "record/native_process.h"

#include <algorithm>

#include "model/native_names.h"

namespace truestack {

std::shared_ptr<MergedStack> NativeProcess::merge(const Capture& capture,
                                                  std::span<const ThreadStack> stacks,
                                                  Stacks& interned, StackId python_stack) {
  if (evaluator_ == Address::Null)
    evaluator_ = space_.find_symbol(runtime_.address, kEvaluatorSymbol);
  unwind(space_, capture, native_, evaluator_);
  if (python_stack == StackId::None && std::ranges::any_of(native_, &NativeFrame::is_evaluator))
    return nullptr;
  merge_frames(stacks, runtime_.layout, capture, native_, merged_);

  auto stack = std::make_shared<MergedStack>();
  interned.unfold(python_stack, python_);
  stack->entries.reserve(merged_.size() + capture.kernel.size() + 2);
  // A marker stays after the Python frame that it follows, or at the start.
  auto next = python_.begin();
  const auto add_markers = [&] {
    for (; next != python_.end() && interned[interned[*next].function].kind == FrameKind::Marker;
         ++next)
      stack->entries.push_back({.frame = *next});
  };
  add_markers();
  for (const auto& [python, native] : merged_) {
    if (native != nullptr) {
      stack->entries.push_back({{native->source, native->address}, native->function_start});
    } else if (python == nullptr) {
      stack->entries.push_back({.frame = interned.marker(kGapMarker)});
    } else if (next != python_.end()) {
      stack->entries.push_back({.frame = *next++});
      add_markers();
    }
  }
  add_kernel_frames(capture, *stack);
  return stack;
}

void NativeProcess::add_kernel_frames(const Capture& capture, MergedStack& stack) {
  for (size_t i = capture.kernel.size(); i-- > 0;) {
    const bool is_return = i != 0;
    stack.entries.push_back({{&library_.kernel(), capture.kernel[i] - (is_return ? 1 : 0)}});
  }
}

}  // namespace truestack
