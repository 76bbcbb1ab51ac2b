#pragma once

#include <map>
#include <vector>

#include "analysis/totals/stack_weights.h"
#include "model/profile.h"

namespace truestack {

// The base of writers whose format holds call graphs: the profile's own, or those of its samples.
class GraphWriter : public Sink {
 public:
  explicit GraphWriter(Profile& profile) : source_(profile) {}

  void add_sample(const Sample& sample) final { weights_[sample.measure].add_sample(sample); }
  void finish() final;

 protected:
  struct Column {
    const Measure& measure;
    const CallGraph& graph;
  };

 private:
  // The one that is shown comes first.
  virtual void write(const std::vector<Column>& columns) = 0;

  CallGraph graph_of(const StackWeights& all);

  Profile& source_;
  std::map<MeasureId, StackWeights> weights_;
};

}  // namespace truestack
