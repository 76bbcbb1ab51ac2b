#pragma once

#include "analysis/function_totals.h"
#include "formats/naming.h"
#include "profile/profile.h"

namespace truestack {

// The base of writers whose format holds a call graph: the profile's own, or that of its samples.
class GraphWriter : public StackWeights {
 public:
  explicit GraphWriter(Profile& profile) : source_(profile) {}

  void add_sample(const Sample& sample) override {
    Sample placed = sample;
    // Totals are sums over functions here, so the empty stack needs one.
    if (sample.stack == StackId::None) {
      placed.stack = source_.stacks.push(StackId::None, source_.stacks.marker(kNoFramesMarker));
    }
    StackWeights::add_sample(placed);
  }

  void finish() final {
    write(source_.call_graph ? *source_.call_graph : call_graph_of(source_.stacks, *this));
  }

 private:
  virtual void write(const CallGraph& graph) = 0;

  Profile& source_;
};

}  // namespace truestack
