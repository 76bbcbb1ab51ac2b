#include "analysis/totals/line_totals.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "model/numbering.h"

namespace truestack {
namespace {

class Lines {
 public:
  explicit Lines(const Stacks& stacks) : stacks_(stacks) {}

  uint32_t number(FrameId id) {
    const Frame& frame = stacks_[id];
    const StringId file = stacks_.file_of(frame);
    const uint32_t index = numbers_.number(frame.function, file, frame.line);
    if (index == rows_.size()) rows_.push_back({frame.function, {file, frame.line, 0, 0.0}});
    return index;
  }
  LineTotal& operator[](uint32_t index) { return rows_[index].second; }
  LineTotal& operator[](FrameId id) { return (*this)[number(id)]; }

  std::map<FunctionId, std::vector<LineTotal>> by_function() && {
    std::ranges::sort(rows_, {}, [](const auto& row) {
      return std::tuple(row.second.line != kUnknown, row.second.file, row.second.line);
    });
    if (!rows_.empty() && rows_.back().second.line == kUnknown)
      throw Error("this profile has no line numbers. {}.", leave_out("lines"));
    std::map<FunctionId, std::vector<LineTotal>> grouped;
    for (auto& [function, line] : rows_) grouped[function].push_back(std::move(line));
    return grouped;
  }

 private:
  const Stacks& stacks_;
  Numbering<FunctionId, StringId, int32_t> numbers_;
  std::vector<std::pair<FunctionId, LineTotal>> rows_;
};

void add_stacks(const StackTree& tree, Lines& lines) {
  const Stacks& stacks = tree.stacks();
  const std::vector<Cost> by_line =
      costs_by(tree, [&](StackId stack) { return lines.number(stacks[stack].frame); });
  for (uint32_t i = 0; i < by_line.size(); ++i) {
    lines[i].self = by_line[i].self;
    lines[i].total = by_line[i].total;
  }

  const std::vector<Cost> by_frame =
      costs_by(tree, [&](StackId stack) { return index_of(stacks[stack].frame); });
  std::vector<InstructionTotal> instructions;
  for (uint32_t i = 0; i < by_frame.size(); ++i) {
    const Frame& frame = stacks[FrameId{i}];
    if (by_frame[i].total != 0 && (frame.instruction != kUnknown || frame.opcode != kUnknown))
      instructions.push_back({FrameId{i}, by_frame[i]});
  }
  std::ranges::sort(instructions, {}, [&](const InstructionTotal& row) {
    const Frame& frame = stacks[row.frame];
    return std::tuple(frame.instruction, frame.column, frame.end_column, frame.opcode);
  });
  for (const InstructionTotal& row : instructions) lines[row.frame].instructions.push_back(row);
}

void add_graph(const CallGraph& graph, const Stacks& stacks, Lines& lines) {
  // Where a function's own cost and its calls exceed its total, they overlap through recursion.
  std::vector<double> excess(stacks.function_count());
  for (const CallGraph::Node& node : graph.nodes)
    excess[index_of(node.function)] = node.self - node.total * (1 + 1e-9);
  for (const CallGraph::Edge& edge : graph.edges)
    excess[index_of(stacks[edge.call_site].function)] += edge.total;

  for (const auto& [frame, self] : graph.lines) {
    lines[frame].self += self;
    *lines[frame].total += self;
  }
  for (const CallGraph::Edge& edge : graph.edges) {
    std::optional<double>& total = lines[edge.call_site].total;
    if (excess[index_of(stacks[edge.call_site].function)] > 0) total.reset();
    if (total) *total += edge.total;
  }
}

}  // namespace

std::map<FunctionId, std::vector<LineTotal>> line_totals(const Selection& selection) {
  const Stacks& stacks = selection.profile.stacks;
  Lines lines(stacks);
  if (const CallGraph* graph = selection.graph()) {
    if (graph->lines.empty()) {
      throw Error("this profile has no costs by line. {}.", leave_out("lines"));
    }
    add_graph(*graph, stacks, lines);
  } else {
    add_stacks(StackTree(stacks, selection.weights), lines);
  }
  return std::move(lines).by_function();
}

}  // namespace truestack
