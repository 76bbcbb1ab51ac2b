#pragma once

#include <map>
#include <span>
#include <vector>

#include "analysis/code/own_code.h"
#include "analysis/overview/spent.h"

namespace truestack {

// A line, with all that it spent outside other lines of the user's. No sample is in two.
struct OwnLine {
  FrameId frame{};
  FunctionId callee{};  // of a library, if most of that was in one
  Spent spent;
};

// The function that a line calls, given the frames inside it: not the wrapper of a decorator, if
// that leads to another. None if they don't begin in a library.
FunctionId library_call(const Stacks& stacks, const OwnCode& own, std::span<const FrameId> inner);

class OwnLines {
 public:
  OwnLines(const Stacks& stacks, const OwnCode& own) : stacks_(stacks), own_(own) {}

  // `place` is the part of the sample's stack that ends with the line.
  void add(const Sample& sample, StackId place);
  std::vector<OwnLine> sorted() const;  // largest first

 private:
  struct Sums {
    OwnLine line;
    std::map<FunctionId, double> callees;
  };

  const Stacks& stacks_;
  const OwnCode& own_;
  std::map<std::tuple<StringId, int32_t, FunctionId>, Sums> lines_;
  std::vector<FrameId> inner_;
};

}  // namespace truestack
