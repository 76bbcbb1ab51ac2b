#pragma once

#include "analysis/selection/selection.h"

namespace truestack {

// Whether equal work gives equal numbers.
bool is_exact(const Selection& side);

// Whether it is of bytes that were sampled at a known gap.
bool is_sampled_heap(const Selection& side);

// How heavy the observations of a selection are, which is what its noise follows.
struct Weighing {
  explicit Weighing(const Selection& side);

  double quantum = 0;        // none is taken to weigh less; 0 if there is nothing to judge by
  double usual_quantum = 0;  // of running code
  StackWeights squares;      // of the weights of the observations
  double cancelled = 0;      // so much of their sum is of errors that make up for each other

  double total_squares() const { return squares.total() - cancelled; }

 private:
  void weigh_heap(const Selection& side);
};

}  // namespace truestack
