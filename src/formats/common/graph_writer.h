#pragma once

#include "analysis/totals/stack_weights.h"
#include "model/profile.h"

namespace truestack {

// The base of writers whose format holds a call graph: the profile's own, or that of its samples.
class GraphWriter : public StackWeights {
 public:
  explicit GraphWriter(Profile& profile) : source_(profile) {}

  void finish() final;

 private:
  virtual void write(const CallGraph& graph) = 0;

  Profile& source_;
};

}  // namespace truestack
