#include "target/native_stacks.h"

#include "os/self/clock.h"

namespace truestack {

Capture NativeStacks::capture(const Registers& registers) {
  return {registers, copy_stack(space_, registers.sp(), stack_copy_), {}, now_ns()};
}

std::vector<MergeStep> NativeStacks::merge(const Capture& capture,
                                           std::span<const ThreadStack> stacks) {
  if (evaluator_ == Address::Null)
    evaluator_ = space_.find_symbol(runtime_.address, kEvaluatorSymbol);
  unwind(space_, capture, native_, evaluator_);
  merge_frames(stacks, runtime_.layout, capture, native_, merged_);
  std::vector<MergeStep> steps;
  steps.reserve(merged_.size() + capture.kernel.size());
  for (const auto& [python, native] : merged_) {
    if (python != nullptr)
      steps.emplace_back();
    else
      steps.emplace_back(native != nullptr ? *native : NativeFrame());
  }
  return steps;
}

}  // namespace truestack
