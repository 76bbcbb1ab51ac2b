#include "formats/transform/graph_builder.h"

namespace truestack {
namespace {

template <typename T>
void add_if_known(std::optional<T>& sum, const std::optional<T>& part) {
  sum = sum && part ? std::optional(*sum + *part) : std::nullopt;
}

}  // namespace

void GraphBuilder::add(const CallGraph::Node& node) {
  const uint32_t index = nodes_.number(node.function);
  if (index == graph_.nodes.size()) {
    graph_.nodes.push_back(node);
    return;
  }
  CallGraph::Node& sum = graph_.nodes[index];
  sum.self += node.self;
  sum.total += node.total;
  add_if_known(sum.calls, node.calls);
  add_if_known(sum.outermost_calls, node.outermost_calls);
}

void GraphBuilder::add(const CallGraph::Edge& edge) {
  const uint32_t index = edges_.number(edge.call_site, edge.callee);
  if (index == graph_.edges.size()) {
    graph_.edges.push_back(edge);
    return;
  }
  CallGraph::Edge& sum = graph_.edges[index];
  sum.total += edge.total;
  add_if_known(sum.self, edge.self);
  add_if_known(sum.calls, edge.calls);
  add_if_known(sum.outermost_calls, edge.outermost_calls);
}

void GraphBuilder::add(const CallGraph::Line& line) {
  const uint32_t index = lines_.number(line.frame);
  if (index == graph_.lines.size()) graph_.lines.push_back({.frame = line.frame});
  graph_.lines[index].self += line.self;
}

void GraphBuilder::add(const CallGraph& graph, double scale) {
  graph_.total += graph.total * scale;
  for (CallGraph::Node node : graph.nodes) {
    node.self *= scale;
    node.total *= scale;
    add(node);
  }
  for (CallGraph::Edge edge : graph.edges) {
    edge.total *= scale;
    if (edge.self) *edge.self *= scale;
    add(edge);
  }
  for (const CallGraph::Line& line : graph.lines)
    add(CallGraph::Line{line.frame, line.self * scale});
}

}  // namespace truestack
