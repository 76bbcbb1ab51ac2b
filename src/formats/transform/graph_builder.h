#pragma once

#include "model/call_graph.h"
#include "model/numbering.h"

namespace truestack {

// Builds a CallGraph from parts that may repeat: equal nodes, edges and lines add up.
// A count of calls is known only if every part knows it.
class GraphBuilder {
 public:
  void add(const CallGraph::Node& node);
  void add(const CallGraph::Edge& edge);
  void add(const CallGraph::Line& line);

  // With every cost multiplied by `scale`.
  void add(const CallGraph& graph, double scale);

  size_t size() const { return graph_.nodes.size() + graph_.edges.size() + graph_.lines.size(); }

  // Its total is that of the graphs added.
  CallGraph take() { return std::move(graph_); }

 private:
  CallGraph graph_;
  Numbering<FunctionId> nodes_;
  Numbering<FrameId, FunctionId> edges_;
  Numbering<FrameId> lines_;
};

}  // namespace truestack
