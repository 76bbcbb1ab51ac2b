#include "analysis/diff/weighing.h"

#include <algorithm>
#include <set>

#include "analysis/code/markers.h"
#include "analysis/memory/unsampled.h"

namespace truestack {
namespace {

// The weight of the equal observations that would have the same variance, or 0 if there are none.
template <typename Keeps>
double quantum_among(const Selection& side, Keeps keeps) {
  double weight = 0;
  double squares = 0;
  for (const Tally::Row& row : side.rows) {
    if (!keeps(row) || is_unexplained(side.profile.stacks, row.stack)) continue;
    weight += row.weight;
    squares += row.squares;
  }
  return weight > 0 && squares > 0 ? squares / weight : 0;
}

double quantum_of_graph(const Selection& side) {
  const uint64_t observations = side.profile.info.quality.observations.value_or(0);
  if (observations == 0 || side.unfiltered_total <= 0) return 0;
  return side.unfiltered_total / static_cast<double>(observations);
}

// A sampled block adds a variance of at most the gap squared, which small blocks reach. Each stands
// for a gap or more, so where their number is not known, the bytes set a bound.
double variance_of_bytes(const Selection& side, const Tally::Row& row) {
  // What is read off resident memory differs between equal runs, however fine the sampling.
  constexpr double kLeastGapOfPages = 64e3;
  const Stacks& stacks = side.profile.stacks;
  const auto gap = static_cast<double>(side.measure.gap_bytes);
  if (side.measure.mode == Mode::Growth || is_unsampled_memory(stacks, row.stack))
    return row.weight * std::max(gap, kLeastGapOfPages);
  const bool has_count = side.measure.is_memory() && !is_unexplained(stacks, row.stack);
  return has_count ? static_cast<double>(row.count) * gap * gap : row.weight * gap;
}

}  // namespace

bool is_sampled_heap(const Selection& side) {
  return !side.profile.call_graph && (side.measure.is_memory() || side.measure.gap_bytes > 0);
}

bool is_exact(const Selection& side) {
  const Unit& unit = side.measure.unit;
  return unit.is_exact() || (side.profile.call_graph && !unit.nanoseconds() && !unit.is_samples() &&
                             !unit.is_percent());
}

void Weighing::weigh_heap(const Selection& side) {
  const Stacks& stacks = side.profile.stacks;
  quantum = 1;
  usual_quantum = std::max(static_cast<double>(side.measure.gap_bytes), quantum);
  double of_blocks = 0;
  std::set<StackId> remainders;
  for (const Tally::Row& row : side.rows) {
    const double variance = variance_of_bytes(side, row);
    squares.add_sample({.weight = variance, .stack = row.stack});
    if (!is_unsampled_memory(stacks, row.stack)) {
      of_blocks += variance;
    } else if (!stacks.is_marker(stacks[row.stack].frame, kProgramFilesMarker)) {
      remainders.insert(row.stack);
    }
  }
  // These hold what the blocks leave of resident memory, and so have all their errors too.
  for (const StackId stack : remainders) {
    squares.add_sample({.weight = of_blocks, .stack = stack});
    cancelled += of_blocks;
  }
}

Weighing::Weighing(const Selection& side) {
  if (is_exact(side)) return;
  if (is_sampled_heap(side)) {
    weigh_heap(side);
    return;
  }
  const bool is_in_periods = side.measure.unit.is_samples();
  if (side.profile.call_graph) {
    quantum = is_in_periods ? 1 : quantum_of_graph(side);
    return;
  }

  const double overall = quantum_among(side, [](const Sample&) { return true; });
  const double running =
      quantum_among(side, [](const Sample& row) { return row.state.is(StateBit::OnCpu); });
  quantum = is_in_periods ? 1 : overall;
  usual_quantum = running > 0 ? running : overall;
  for (const Tally::Row& row : side.rows) {
    // What the kernel's accounts supply is taken to be as noisy as samples would have been.
    const bool is_from_accounts = is_unexplained(side.profile.stacks, row.stack);
    squares.add_sample({.weight = is_from_accounts ? row.weight * usual_quantum : row.squares,
                        .stack = row.stack});
  }
}

}  // namespace truestack
