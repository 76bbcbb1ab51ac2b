#include "analysis/overview/folded_tree.h"

#include <algorithm>
#include <map>

#include "model/function_names.h"

namespace truestack {
namespace {

constexpr double kNearlyAll = 0.9;

class TreeBuilder {
 public:
  explicit TreeBuilder(const Overview& overview)
      : stacks_(overview.places.stacks()),
        own_(overview.places.own()),
        shows_all_imports_(overview.imports.total >= kNearlyAll * overview.active.total) {
    for (const Tally::Row& row : overview.active.rows) add(row);
    for (size_t i = nodes_.size(); i-- > 1;) {
      nodes_[nodes_[i].parent].row.spent.add(nodes_[i].row.spent);
      nodes_[nodes_[i].parent].children.push_back(i);
    }
    for (size_t i = nodes_.size(); i-- > 0;) simplify(nodes_[i]);
  }

  std::vector<TreeRow> rows(double least, size_t most_depth) const {
    std::vector<TreeRow> rows;
    std::vector<Pending> pending;
    queue_children(nodes_[0], 0, least, pending);
    while (!pending.empty()) {
      const auto [row, node] = pending.back();
      pending.pop_back();
      rows.push_back(row);
      if (node != nullptr && row.depth + 1 < most_depth)
        queue_children(*node, row.depth + 1, least, pending);
    }
    return rows;
  }

 private:
  using Kind = TreeRow::Kind;
  struct Node {
    TreeRow row;
    size_t parent = 0;
    std::vector<size_t> children;
  };
  using Pending = std::pair<TreeRow, const Node*>;

  // Where a stack has got to.
  struct Walk {
    size_t node = 0;
    FrameId site{};  // the last frame, if it was the user's and has no library outside it
  };

  size_t child(size_t parent, Kind kind, FunctionId function, FrameId site = {}) {
    const uint32_t what = kind == Kind::Package ? package_of(function) : index_of(function);
    const auto [known, is_new] = index_.try_emplace(
        {parent, kind, kind == Kind::Line ? 0 : what, stacks_[site].line}, nodes_.size());
    if (is_new) nodes_.push_back({{kind, function, site}, parent});
    return known->second;
  }

  uint32_t package_of(FunctionId function) {
    const auto [known, is_new] = packages_.try_emplace(function);
    if (is_new) {
      known->second =
          package_numbers_
              .try_emplace(own_.origin(stacks_[function]).package, package_numbers_.size())
              .first->second;
    }
    return known->second;
  }

  void enter_function(Walk& walk, FunctionId function) {
    const TreeRow& current = nodes_[walk.node].row;
    const bool is_recursion = current.kind == Kind::Function && current.function == function;
    if (!is_recursion) walk.node = child(walk.node, Kind::Function, function);
  }

  bool is_installed(FunctionId function) {
    const auto [known, is_new] = is_installed_.try_emplace(function);
    if (is_new)
      known->second = origin_of(stacks_, stacks_[function]).kind == Origin::Kind::Installed;
    return known->second;
  }

  // The first installed one, or else the first at all: a launcher or `threading` only leads to it.
  FunctionId leading_package(std::span<const FrameId> frames) {
    for (const FrameId frame : frames) {
      const FunctionId function = stacks_[frame].function;
      if (own_.is_own(function)) break;
      if (is_installed(function)) return function;
    }
    return stacks_[frames[0]].function;
  }

  void enter_library(Walk& walk, std::span<const FrameId> frames) {
    const FunctionId function = stacks_[frames[0]].function;
    const bool is_marker = stacks_[function].kind == FrameKind::Marker;
    if (stacks_[stacks_[function].name].starts_with(kImportPrefix)) {
      if (walk.site != FrameId::None || shows_all_imports_ ||
          nodes_[walk.node].row.kind == Kind::Package)
        walk.node = child(walk.node, Kind::Call, function, walk.site);
    } else if (walk.node == 0) {
      walk.node = is_marker ? child(0, Kind::Function, function)
                            : child(0, Kind::Package, leading_package(frames));
    } else if (is_marker) {
      return;
    } else if (walk.site != FrameId::None) {
      walk.node = child(walk.node, Kind::Call, library_call(stacks_, own_, frames), walk.site);
    }
    walk.site = FrameId::None;
  }

  void add(const Tally::Row& row) {
    stacks_.unfold(row.stack, frames_);
    Walk walk;
    for (size_t i = 0; i < frames_.size(); ++i) {
      const FunctionId function = stacks_[frames_[i]].function;
      if (!own_.exists()) {
        enter_function(walk, function);
      } else if (!own_.is_own(function)) {
        enter_library(walk, std::span(frames_).subspan(i));
      } else if (!is_anonymous(stacks_[stacks_[function].name]) || walk.node == 0) {
        enter_function(walk, function);
        walk.site = frames_[i];
      } else if (walk.site != FrameId::None &&
                 stacks_[function].file == stacks_.file_of(stacks_[walk.site])) {
        walk.site = frames_[i];  // a lambda is part of whatever called it
      }
    }
    if (stacks_[walk.site].line > 0)
      walk.node = child(walk.node, Kind::Line, stacks_[walk.site].function, walk.site);
    nodes_[walk.node].row.spent.add(row);
  }

  double total_of(size_t node) const { return nodes_[node].row.spent.total; }

  // Its children are simplified already.
  void simplify(Node& node) {
    std::vector<size_t> children;
    for (const size_t index : node.children) {
      const Node& each = nodes_[index];
      double in_own_code = 0;
      for (const size_t inner : each.children) {
        if (nodes_[inner].row.kind == Kind::Function) in_own_code += total_of(inner);
      }
      // A library that only calls back, as between two middlewares, is not worth a level.
      if (each.row.kind == Kind::Call && in_own_code >= kNearlyAll * total_of(index)) {
        children.insert(children.end(), each.children.begin(), each.children.end());
      } else {
        children.push_back(index);
      }
    }
    std::ranges::stable_sort(children, std::greater{}, [&](size_t each) { return total_of(each); });
    node.children = std::move(children);
  }

  void queue_children(const Node& node, uint32_t depth, double least,
                      std::vector<Pending>& pending) const {
    std::vector<Pending> shown;
    TreeRow rest{.kind = Kind::Rest, .depth = depth};
    for (const size_t index : node.children) {
      const Node& each = nodes_[index];
      if (!(total_of(index) > 0) || total_of(index) < least) {
        rest.spent.add(each.row.spent);
        continue;
      }
      Pending& next = shown.emplace_back(each.row, &each);
      next.first.depth = depth;
      // A function that is all one line needs no second row to say so.
      if (each.children.empty()) continue;
      const TreeRow& largest = nodes_[each.children[0]].row;
      const double others = total_of(index) - largest.spent.total;
      if (largest.kind == Kind::Line && others < least &&
          largest.spent.total >= kNearlyAll * total_of(index)) {
        next.first.site = largest.site;
        next.second = nullptr;
      }
    }
    // The rows below a library leave out its own work, so they would not add up anyway.
    const bool adds_up = node.row.kind == Kind::Function;
    if (adds_up && !shown.empty() && rest.spent.total > 0 && rest.spent.total >= least)
      shown.emplace_back(rest, nullptr);
    pending.insert(pending.end(), shown.rbegin(), shown.rend());
  }

  const Stacks& stacks_;
  const OwnCode& own_;
  bool shows_all_imports_;  // or only the outermost
  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::map<std::tuple<size_t, Kind, uint32_t, int32_t>, size_t> index_;
  std::map<FunctionId, bool> is_installed_;
  std::map<FunctionId, uint32_t> packages_;
  std::map<std::string, uint32_t> package_numbers_;
  std::vector<FrameId> frames_;
};

}  // namespace

FoldedTree folded_tree(const Overview& overview, const TreeLimits& limits) {
  const TreeBuilder builder(overview);
  FoldedTree tree;
  for (const double share : {0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2}) {
    tree.threshold = limits.threshold.value_or(share);
    // Rounding must not hide a row that is exactly at the threshold.
    tree.rows = builder.rows(tree.threshold * overview.active.total * (1 - 1e-12), limits.depth);
    if (limits.threshold || tree.rows.size() <= limits.rows) break;
  }
  return tree;
}

}  // namespace truestack
