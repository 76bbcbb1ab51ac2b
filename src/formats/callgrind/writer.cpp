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
#include "model/numbering.h"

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
  // What one measure gives a function.
  struct Sums {
    double self = 0;
    double total = 0;
    double entered = 0;    // the cost of calls to it from outside its cycle
    double reentered = 0;  // and from other functions in it
  };

  using Costs = std::vector<double>;  // by column

  struct Body {
    std::vector<Sums> sums;  // by column
    std::vector<std::pair<FrameId, Costs>> lines;
    std::vector<std::pair<CallGraph::Edge, Costs>> edges;
    StringId source_file{};
  };

  struct Event {
    double scale = 1;
    RunningRounder rounder;
    int64_t written = 0;
  };

  void write(const std::vector<Column>& columns) override {
    events_.resize(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) add_column(i, columns[i].graph);
    for (const auto& [id, body] : bodies_) ++namesakes_[{stacks_[id].file, stacks_[id].name}];

    write_header(columns);
    for (const auto& [id, body] : bodies_) write_function(id, body);
    output_.write(
        fmt::format("\ntotals:{}\n", by_column([&](size_t i) { return events_[i].written; })));
  }

  void add_column(size_t column, const CallGraph& graph) {
    const std::vector<uint32_t> cycles = number_cycles(stacks_, graph);
    const auto is_in_cycle = [&](const CallGraph::Edge& edge) {
      return cycles[index_of(stacks_[edge.call_site].function)] == cycles[index_of(edge.callee)];
    };
    for (const CallGraph::Node& node : graph.nodes)
      body_of(node.function).sums[column] = {node.self, node.total};
    for (const CallGraph::Line& line : graph.lines)
      costs_at(body_at(line.frame).lines, line.frame, {line.frame, {}})[column] += line.self;
    for (const CallGraph::Edge& edge : graph.edges) {
      Sums& callee = body_of(edge.callee).sums[column];
      if (stacks_[edge.call_site].function == edge.callee) continue;
      (is_in_cycle(edge) ? callee.reentered : callee.entered) += edge.total;
    }
    // callgrind_annotate adds up all calls to a function, which would count recursion twice.
    for (const CallGraph::Edge& edge : graph.edges) {
      const Sums& callee = body_of(edge.callee).sums[column];
      const double room = std::max(0.0, callee.total - callee.entered);
      double cost = !is_in_cycle(edge) || callee.reentered <= room
                        ? edge.total
                        : edge.total * room / callee.reentered;
      if (stacks_[edge.call_site].function == edge.callee) cost = 0;
      costs_at(body_at(edge.call_site).edges, edge, {edge.call_site, edge.callee})[column] += cost;
    }
  }

  template <typename Row>
  Costs& costs_at(std::vector<std::pair<Row, Costs>>& rows, const Row& row,
                  std::pair<FrameId, FunctionId> key) {
    const uint32_t number = row_numbers_.number(key.first, key.second);
    if (number == places_.size()) {
      places_.push_back(rows.size());
      rows.emplace_back(row, Costs(events_.size()));
    }
    return rows[places_[number]].second;
  }

  // Each number with a space before it.
  template <typename Number>
  std::string by_column(Number number_in) const {
    std::string text;
    for (size_t i = 0; i < events_.size(); ++i) text += " " + std::to_string(number_in(i));
    return text;
  }

  Body& body_of(FunctionId id) {
    Body& body = bodies_[id];
    body.sums.resize(events_.size());
    return body;
  }

  Body& body_at(FrameId id) {
    Body& body = body_of(stacks_[id].function);
    if (body.source_file == StringId::None) body.source_file = stacks_[id].source_file;
    return body;
  }

  void write_header(const std::vector<Column>& columns) {
    const Info& info = profile_.info;
    std::string header =
        "# callgrind format\nversion: 1\ncreator: truestack " TRUESTACK_VERSION "\n";
    if (!info.command.empty()) header += fmt::format("cmd: {}\n", printable(info.command));
    if (info.period_ns()) header += fmt::format("desc: {} {}\n", kPeriod, *info.period_ns());
    if (info.mode() != Mode::Wall)
      header += fmt::format("desc: {} {}\n", kMode, name_of(info.mode()));
    if (std::ranges::any_of(columns[0].graph.edges, [](const auto& edge) { return !edge.calls; })) {
      header += fmt::format("desc: {}\n", kUncounted);
    }
    std::string names;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Measure& measure = columns[i].measure;
      const auto [unit, scale] = whole_unit(measure.unit);
      events_[i].scale = scale;
      std::string word = printable(columns.size() > 1 ? measure.mode_name() : unit.name());
      std::ranges::replace(word, ' ', '_');
      if (word.empty()) word = "cost";
      names += " " + word;
      if (columns.size() > 1 && word != unit.name())
        header += fmt::format("desc: {} {} {}\n", kUnit, word, printable(unit.name()));
    }
    output_.write(header + fmt::format("positions: line\nevents:{}\n", names));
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

  void write_self(const Frame& frame, const Costs& self) {
    output_.write(fmt::format("{}{}\n", move_to(frame), by_column([&](size_t i) {
                                const int64_t cost =
                                    events_[i].rounder.round(self[i] * events_[i].scale);
                                events_[i].written = later(events_[i].written, cost);
                                return cost;
                              })));
  }

  void write_function(FunctionId id, const Body& body) {
    file_ = file_of(id);
    output_.write(fmt::format("\nob={}\nfl={}\nfn={}\n", object_of(id), files_(stacks_[file_]),
                              name_of_function(id)));
    const auto scaled = [&](size_t i, double cost) {
      return nearest_integer(cost * events_[i].scale);
    };
    output_.write(fmt::format("{}{}\n", kTotal,
                              by_column([&](size_t i) { return scaled(i, body.sums[i].total); })));
    for (const auto& [frame, self] : body.lines) write_self(stacks_[frame], self);
    Costs rest;
    bool has_rest = body.lines.empty();
    for (const Sums& sums : body.sums) {
      double left = sums.self;
      for (const auto& [frame, self] : body.lines) left -= self[rest.size()];
      has_rest = has_rest || std::abs(left) > std::abs(sums.self) * 1e-9;
      rest.push_back(left);
    }
    if (has_rest) write_self({id, stacks_[id].line}, rest);
    for (const auto& row : body.edges) {
      const CallGraph::Edge& edge = row.first;
      const int32_t line = move_to(stacks_[edge.call_site]);
      const std::string cost = by_column([&](size_t i) { return scaled(i, row.second[i]); });
      // callgrind_annotate takes the cost of zero calls for self cost.
      output_.write(fmt::format("cob={}\ncfi={}\ncfn={}\ncalls={} {}\n{}{}\n",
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
  Numbering<FrameId, FunctionId> row_numbers_;  // of lines, which have no callee, and edges
  std::vector<size_t> places_;                  // of those, in their bodies
  std::map<std::pair<StringId, StringId>, unsigned> namesakes_;
  NameNumbers objects_;
  NameNumbers files_;
  NameNumbers functions_;
  StringId file_{};
  std::vector<Event> events_;  // by column
};

}  // namespace
}  // namespace callgrind

std::unique_ptr<Sink> make_callgrind_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<callgrind::Writer>(profile, output);
}

}  // namespace truestack
