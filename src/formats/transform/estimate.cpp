#include "formats/transform/estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/transform/graph_cycles.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace {

// The number of paths through a graph is exponential. Those below this share of the total, and all
// once there are this many, are added to their function's largest.
constexpr double kSmallestShare = 1e-4;
constexpr size_t kMostPaths = 1'000'000;

class Estimator {
 public:
  Estimator(Profile& profile, MeasureId measure, const CallGraph& graph, Sink& sink)
      : profile_(profile),
        measure_(measure),
        graph_(graph),
        sink_(sink),
        calls_(profile.stacks, graph_),
        nodes_(graph_.nodes.size()),
        lines_(profile.stacks.function_count()) {
    for (const CallGraph::Line& line : graph_.lines) {
      lines_[index_of(profile.stacks[line.frame].function)].push_back(line);
    }
  }

  void run() {
    std::vector<uint32_t> order = order_without_cycles();
    Stacks& stacks = profile_.stacks;
    StackId root = stacks.push(StackId::None, stacks.marker(kEstimatedMarker));
    // It has no cost, and so would get no stack of its own.
    if (has_incomplete_marker(stacks)) root = stacks.push(root, stacks.marker(kIncompleteMarker));
    for (; !order.empty(); order.pop_back()) visit(order.back(), root);
  }

 private:
  // The share of a function's cost that it has when called from `caller`.
  struct Path {
    StackId caller{};
    double share = 0;
    FrameId call_site{};  // if set, it is still to be put on `caller`
  };

  struct Node {
    double called = 0;  // the cost of the calls to it
    double uncalled = 0;
    std::vector<Path> paths;
    Path largest_minor;
    double minor_share = 0;
  };

  // A call that cost nothing still tells who the caller is.
  static double cost_of(const Calls::Call& call) { return std::max(call.edge->total, 1e-30); }

  // Callees first. Drops the calls that close a cycle, searching from the outermost functions.
  std::vector<uint32_t> order_without_cycles() {
    for (uint32_t i = 0; i < nodes_.size(); ++i) nodes_[i].uncalled = graph_.nodes[i].total;
    for (const auto& calls : calls_.by_caller) {
      for (const Calls::Call& call : calls) nodes_[call.callee].uncalled -= call.edge->total;
    }
    std::vector<uint32_t> order(nodes_.size());
    std::iota(order.begin(), order.end(), 0);
    for (uint32_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i].uncalled < std::abs(graph_.nodes[i].total) * 1e-6) nodes_[i].uncalled = 0;
    }
    std::ranges::sort(order, {}, [&](uint32_t i) {
      return std::tuple(-nodes_[i].uncalled, -graph_.nodes[i].total, i);
    });
    order = calls_.callees_first(order);

    std::vector<bool> is_done(nodes_.size());
    for (const uint32_t i : order) {
      std::erase_if(calls_.by_caller[i], [&](const auto& call) { return !is_done[call.callee]; });
      for (const auto& call : calls_.by_caller[i]) nodes_[call.callee].called += cost_of(call);
      is_done[i] = true;
    }
    return order;
  }

  void arrive(uint32_t index, Path path) {
    Node& node = nodes_[index];
    if (path.share * graph_.nodes[index].total > kSmallestShare * graph_.total &&
        path.share >= kSmallestShare && ++path_count_ < kMostPaths) {
      node.paths.push_back(path);
      return;
    }
    node.minor_share += path.share;
    if (path.share >= node.largest_minor.share) node.largest_minor = path;
  }

  void visit(uint32_t index, StackId root) {
    Node& node = nodes_[index];
    if (node.uncalled > 0 || node.called == 0) {
      arrive(index, {root, node.called == 0 ? 1 : node.uncalled / (node.uncalled + node.called)});
    }
    if (node.paths.empty()) {
      node.paths.push_back({node.largest_minor.caller, 0, node.largest_minor.call_site});
    }
    for (Path& path : node.paths) {
      if (path.call_site != FrameId::None)
        path.caller = profile_.stacks.push(path.caller, path.call_site);
    }
    std::ranges::max_element(node.paths, {}, &Path::share)->share += node.minor_share;

    for (const Calls::Call& call : calls_.by_caller[index]) {
      const Node& callee = nodes_[call.callee];
      const double share = cost_of(call) / (callee.called + callee.uncalled);
      for (const Path& path : node.paths) {
        arrive(call.callee, {path.caller, path.share * share, call.edge->call_site});
      }
    }

    const CallGraph::Node& totals = graph_.nodes[index];
    double rest = totals.self;
    for (const CallGraph::Line& line : lines_[index_of(totals.function)]) {
      emit(node.paths, line.frame, line.self);
      rest -= line.self;
    }
    if (std::abs(rest) > std::abs(totals.self) * 1e-9) {
      emit(node.paths, profile_.stacks.intern(Frame{totals.function}), rest);
    }
    node.paths = {};
  }

  // A whole number stays whole numbers.
  void emit(const std::vector<Path>& paths, FrameId frame, double self) {
    RunningRounder rounder;
    const Unit& unit = profile_.info[measure_].unit;
    const bool is_whole = self == std::floor(self) && !unit.nanoseconds() && !unit.is_percent();
    for (const Path& path : paths) {
      double weight = self * path.share;
      if (is_whole) weight = static_cast<double>(rounder.round(weight));
      if (weight == 0) continue;
      const StackId stack = profile_.stacks.push(path.caller, frame);
      sink_.add_sample(sample_of_total(profile_.info, stack, weight, measure_));
    }
  }

  Profile& profile_;
  MeasureId measure_;
  const CallGraph& graph_;
  Sink& sink_;
  Calls calls_;
  std::vector<Node> nodes_;
  std::vector<std::vector<CallGraph::Line>> lines_;  // by FunctionId
  size_t path_count_ = 0;
};

}  // namespace

void estimate_samples(Profile& profile, Sink& sink) {
  Estimator(profile, profile.info.shown, *profile.call_graph, sink).run();
  for (const auto& [measure, graph] : profile.other_graphs)
    Estimator(profile, measure, graph, sink).run();
}

}  // namespace truestack
