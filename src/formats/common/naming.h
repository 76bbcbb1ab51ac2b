#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "model/profile.h"

namespace truestack {

constexpr std::string_view kNativeMarker = "[native]";        // native frames that were not kept
constexpr std::string_view kNoFramesMarker = "[no frames]";   // stands for the empty stack
constexpr std::string_view kEstimatedMarker = "[estimated]";  // outermost: made from a call graph

// For formats that give a function's name and file, but not its kind.
FrameKind guess_kind(std::string_view name, std::string_view file);

// Such a function. Other profilers' spellings of our markers become ours.
FunctionId intern_function(Stacks& stacks, std::string_view name, std::string_view file,
                           int32_t line = kUnknown);

// Formats say "no line" with 0 or less.
constexpr int32_t line_or_unknown(int64_t line) {
  return line > 0 && line <= INT32_MAX ? static_cast<int32_t>(line) : kUnknown;
}

// They count columns from 1, and we from 0.
constexpr int32_t column_or_unknown(int64_t column) {
  return std::max(line_or_unknown(column) - 1, kUnknown);
}

// Only kNoFramesMarker, for formats that would lose the weight of the empty stack.
inline StackId placeholder(Stacks& stacks) {
  return stacks.push(StackId::None, stacks.marker(kNoFramesMarker));
}

// `stack`, or the empty stack if it is only kNoFramesMarker.
StackId without_placeholder(const Stacks& stacks, StackId stack);

// Whether a function's file is its library, and not its source.
inline bool is_in_library(const Function& function) {
  return function.kind != FrameKind::Python && function.file != StringId::None &&
         function.line == kUnknown;
}

// For formats that can't tell Python code that a JIT compiled from the same code interpreted.
FunctionId as_interpreted(Stacks& stacks, FunctionId id);

// "Thread 12 "MainThread"", with "Process 10 " in front if that is known, as py-spy spells it.
std::string thread_title(const Profile& profile, ThreadId id);

}  // namespace truestack
