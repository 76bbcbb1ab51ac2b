#pragma once

#include <cstdint>
#include <vector>

#include "analysis/totals/stack_weights.h"
#include "model/numbering.h"
#include "model/profile.h"
#include "present/page/payload.h"

namespace truestack {

// The files, functions, frames and stacks that a page needs, numbered from 0 as they are asked for.
class CodeTables {
 public:
  // Function and frame 0 are the root of all stacks, and 1 is kHiddenMarker.
  explicit CodeTables(Profile& profile);

  uint32_t number(StringId file, FrameKind kind);
  uint32_t number(FunctionId id);
  uint32_t number(FrameId id);

  // Writes the tree of the stacks that have weight, each node before those below it. Returns those
  // stacks in that order, which is how the page numbers them.
  std::vector<StackId> write_tree(const StackWeights& weights, Payload& payload);

  Stacks& stacks() { return profile_.stacks; }

  // The frames that have been numbered, without native addresses.
  const std::vector<Frame>& frames() const { return frames_; }

  // After the last number has been given.
  void write(Payload& payload);

 private:
  void write_functions(JsonWriter& json);
  void write_frames(Payload& payload);

  Profile& profile_;
  Numbering<StringId> file_numbers_;
  Numbering<FunctionId> function_numbers_;
  Numbering<FrameId> frame_numbers_;
  std::vector<uint32_t> known_frames_;  // by FrameId; 0 until numbered
  std::vector<std::pair<StringId, FrameKind>> files_;
  std::vector<FunctionId> functions_;
  std::vector<Frame> frames_;
};

}  // namespace truestack
