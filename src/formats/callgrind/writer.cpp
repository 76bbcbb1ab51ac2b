#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "base/text.h"
#include "formats/callgrind/callgrind.h"
#include "formats/callgrind/descriptions.h"
#include "formats/common/graph_writer.h"
#include "formats/common/units.h"
#include "formats/transform/graph_cycles.h"

namespace truestack {
namespace callgrind {
namespace {

// Gives `(7) name` the first time, and `(7)` from then on.
class NameNumbers {
 public:
  std::string operator()(std::string_view name) {
    const auto [entry, is_new] = numbers_.try_emplace(std::string(name), numbers_.size() + 1);
    if (!is_new) return fmt::format("({})", entry->second);
    const bool is_blank = name.find_first_not_of(' ') == std::string_view::npos;
    return fmt::format("({}) {}", entry->second, is_blank ? "???" : printable(name));
  }

 private:
  std::map<std::string, size_t> numbers_;
};

class Writer final : public GraphWriter {
 public:
  Writer(Profile& profile, OutputFile& output)
      : GraphWriter(profile), profile_(profile), stacks_(profile.stacks), output_(output) {}

 private:
  struct Body {
    double self = 0;
    double total = 0;
    double entered = 0;    // the cost of calls to it from outside its cycle
    double reentered = 0;  // and from other functions in it
    std::vector<CallGraph::Line> lines;
    std::vector<CallGraph::Edge> edges;
    StringId source_file{};
  };

  void write(const CallGraph& graph) override {
    cycles_ = number_cycles(stacks_, graph);
    for (const CallGraph::Node& node : graph.nodes)
      bodies_[node.function] = {node.self, node.total};
    for (const CallGraph::Line& line : graph.lines) body_at(line.frame).lines.push_back(line);
    for (const CallGraph::Edge& edge : graph.edges) {
      body_at(edge.call_site).edges.push_back(edge);
      Body& callee = bodies_[edge.callee];
      if (stacks_[edge.call_site].function == edge.callee) continue;
      (is_in_cycle(edge) ? callee.reentered : callee.entered) += edge.total;
    }
    for (const auto& [id, body] : bodies_) ++namesakes_[{stacks_[id].file, stacks_[id].name}];

    write_header(graph);
    for (const auto& [id, body] : bodies_) write_function(id, body);
    output_.write(fmt::format("\ntotals: {}\n", written_));
  }

  Body& body_at(FrameId id) {
    Body& body = bodies_[stacks_[id].function];
    if (body.source_file == StringId::None) body.source_file = stacks_[id].source_file;
    return body;
  }

  void write_header(const CallGraph& graph) {
    const Info& info = profile_.info;
    const auto [event, scale] = whole_unit(info.unit);
    scale_ = scale;
    std::string header =
        "# callgrind format\nversion: 1\ncreator: truestack " TRUESTACK_VERSION "\n";
    if (!info.command.empty()) header += fmt::format("cmd: {}\n", printable(info.command));
    if (info.period_ns) header += fmt::format("desc: {} {}\n", kPeriod, *info.period_ns);
    if (info.mode != Mode::Wall) header += fmt::format("desc: {} {}\n", kMode, name_of(info.mode));
    if (std::ranges::any_of(graph.edges, [](const auto& edge) { return !edge.calls; })) {
      header += fmt::format("desc: {}\n", kUncounted);
    }
    std::string word = printable(event);
    std::ranges::replace(word, ' ', '_');
    output_.write(header +
                  fmt::format("positions: line\nevents: {}\n", word.empty() ? "cost" : word));
  }

  bool has_object(FunctionId id) const {
    const Function& function = stacks_[id];
    return function.kind != FrameKind::Python && function.line == kUnknown;
  }

  std::string object_of(FunctionId id) {
    return objects_(has_object(id) ? stacks_[stacks_[id].file] : "");
  }

  StringId file_of(FunctionId id) const {
    return has_object(id) ? bodies_.at(id).source_file : stacks_[id].file;
  }

  // Consumers know a function by its file and name alone, which two lambdas may share.
  std::string name_of_function(FunctionId id) {
    const Function& function = stacks_[id];
    const bool is_shared = namesakes_.at({function.file, function.name}) > 1;
    if (!is_shared || function.line == kUnknown) return functions_(stacks_[function.name]);
    return functions_(fmt::format("{}:{}", stacks_[function.name], function.line));
  }

  // Switches the file if need be, and gives the line.
  int32_t move_to(const Frame& frame) {
    const StringId own = file_of(frame.function);
    const StringId file = frame.source_file == StringId::None ? own : frame.source_file;
    if (std::exchange(file_, file) != file) {
      output_.write(fmt::format("{}={}\n", file == own ? "fe" : "fi", files_(stacks_[file])));
    }
    return std::max(frame.line, 0);
  }

  void write_self(const Frame& frame, double self) {
    const int64_t cost = rounder_.round(self * scale_);
    written_ = later(written_, cost);
    output_.write(fmt::format("{} {}\n", move_to(frame), cost));
  }

  // callgrind_annotate adds up all calls to a function, which would count recursion twice.
  double bounded_cost(const CallGraph::Edge& edge) const {
    const Body& callee = bodies_.at(edge.callee);
    const double room = std::max(0.0, callee.total - callee.entered);
    if (!is_in_cycle(edge) || callee.reentered <= room) return edge.total;
    return edge.total * room / callee.reentered;
  }

  bool is_in_cycle(const CallGraph::Edge& edge) const {
    return cycles_[index_of(stacks_[edge.call_site].function)] == cycles_[index_of(edge.callee)];
  }

  void write_function(FunctionId id, const Body& body) {
    file_ = file_of(id);
    output_.write(fmt::format("\nob={}\nfl={}\nfn={}\n", object_of(id), files_(stacks_[file_]),
                              name_of_function(id)));
    output_.write(fmt::format("{} {}\n", kTotal, nearest_integer(body.total * scale_)));
    double rest = body.self;
    for (const CallGraph::Line& line : body.lines) {
      write_self(stacks_[line.frame], line.self);
      rest -= line.self;
    }
    if (body.lines.empty() || std::abs(rest) > std::abs(body.self) * 1e-9) {
      write_self({id, stacks_[id].line}, rest);
    }
    for (const CallGraph::Edge& edge : body.edges) {
      const int32_t line = move_to(stacks_[edge.call_site]);
      const int64_t cost = edge.callee == id ? 0 : nearest_integer(bounded_cost(edge) * scale_);
      // callgrind_annotate takes the cost of zero calls for self cost.
      output_.write(fmt::format("cob={}\ncfi={}\ncfn={}\ncalls={} {}\n{} {}\n",
                                object_of(edge.callee), files_(stacks_[file_of(edge.callee)]),
                                name_of_function(edge.callee),
                                std::max<uint64_t>(edge.calls.value_or(1), 1),
                                std::max(stacks_[edge.callee].line, 0), line, cost));
    }
    move_to({id});
  }

  Profile& profile_;
  const Stacks& stacks_;
  OutputFile& output_;
  std::map<FunctionId, Body> bodies_;
  std::vector<uint32_t> cycles_;
  std::map<std::pair<StringId, StringId>, unsigned> namesakes_;
  NameNumbers objects_;
  NameNumbers files_;
  NameNumbers functions_;
  StringId file_{};
  double scale_ = 1;
  RunningRounder rounder_;
  int64_t written_ = 0;
};

}  // namespace
}  // namespace callgrind

std::unique_ptr<Sink> make_callgrind_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<callgrind::Writer>(profile, output);
}

}  // namespace truestack
