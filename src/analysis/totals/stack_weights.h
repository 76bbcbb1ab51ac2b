#pragma once

#include <cstdint>
#include <vector>

#include "model/sink.h"

namespace truestack {

// Sums samples by stack, which is all that most reports need.
class StackWeights : public Sink {
 public:
  StackWeights() = default;
  StackWeights(const StackWeights& other)
      : weights_(other.weights_), total_(other.total_), observations_(other.observations_) {}

  void add_sample(const Sample& sample) override {
    const uint32_t index = index_of(sample.stack);
    if (index >= weights_.size()) weights_.resize(index + 1);
    weights_[index] += sample.weight;
    total_ += sample.weight;
    observations_ += sample.count;
  }

  void clear() {
    weights_.clear();
    total_ = 0;
    observations_ = 0;
  }

  // Indexed by StackId. Stacks past its end have no samples.
  const std::vector<double>& by_stack() const { return weights_; }
  double total() const { return total_; }
  uint64_t observations() const { return observations_; }

 private:
  std::vector<double> weights_;
  double total_ = 0;
  uint64_t observations_ = 0;
};

}  // namespace truestack
