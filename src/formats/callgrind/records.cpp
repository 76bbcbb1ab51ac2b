#include "formats/callgrind/records.h"

#include <set>

#include "formats/common/naming.h"
#include "formats/io/limits.h"
#include "formats/transform/graph_builder.h"
#include "formats/transform/graph_cycles.h"

namespace truestack::callgrind {
namespace {

FunctionId function_of(Stacks& stacks, const Symbol& symbol, int32_t line) {
  const std::string name = stacks[symbol.name];
  const std::string file = stacks[symbol.file];
  if (symbol.object == StringId::None || file.ends_with(".py")) {
    const bool is_python = guess_kind(name, file) == FrameKind::Python;
    return intern_function(stacks, name, file, is_python ? line : kUnknown);
  }
  const FrameKind kind = guess_kind(name, stacks[symbol.object]);
  return stacks.intern(
      Function{kind == FrameKind::Python ? FrameKind::Native : kind, symbol.name, symbol.object});
}

}  // namespace

uint32_t Records::number(const Symbol& symbol) {
  const uint32_t index = function_numbers_.number(symbol.object, symbol.file, symbol.name);
  if (index == functions_.size()) functions_.push_back({symbol});
  return index;
}

void Records::define(const Symbol& function) { functions_[number(function)].is_defined = true; }

void Records::state_total(const Symbol& function, size_t event, double total) {
  events_.at(event).stated_totals[number(function)] = total;
}

uint32_t Records::row_at(const Place& place, uint32_t callee) {
  const uint32_t function = number(place.function);
  const uint32_t index = row_numbers_.number(function, place.file, place.line, callee);
  if (index == rows_.size()) rows_.push_back({function, place.file, place.line, callee});
  return index;
}

uint32_t Records::add_call(const Place& place, const Symbol& callee, bool names_file,
                           int32_t callee_line, uint64_t count) {
  const uint32_t index = number(callee);
  Known& known = functions_[index];
  known.has_stated_file = known.has_stated_file || names_file;
  if (known.line == kUnknown) known.line = callee_line;
  const uint32_t row = row_at(place, index);
  rows_[row].calls += count;
  return row;
}

void Records::add_cost(uint32_t row, size_t event, double cost) {
  Event& sums = events_.at(event);
  if (row >= sums.costs.size()) sums.costs.resize(row + 1);
  sums.costs[row] += cost;
  if (rows_[row].callee == kSelf) sums.total += cost;
}

bool Records::lacks_callees() const {
  std::set<StringId> names;
  for (const Known& known : functions_) {
    if (known.is_defined) names.insert(known.symbol.name);
  }
  return std::ranges::any_of(functions_, [&](const Known& known) {
    return !known.is_defined && (known.has_stated_file || !names.contains(known.symbol.name));
  });
}

// Some writers leave out `cfi=` where it equals the one before, though the default is the caller's
// file. Such a callee is defined nowhere, and means the one function of its name that is.
std::vector<FunctionId> Records::intern_functions(Stacks& stacks, const std::string& input_name) {
  std::map<StringId, std::vector<uint32_t>> defined;
  for (uint32_t i = 0; i < functions_.size(); ++i) {
    if (functions_[i].is_defined) defined[functions_[i].symbol.name].push_back(i);
  }
  std::vector<uint32_t> meant(functions_.size());
  for (uint32_t i = 0; i < functions_.size(); ++i) {
    const Known& known = functions_[i];
    const std::vector<uint32_t>& namesakes = defined[known.symbol.name];
    const bool is_misplaced = !known.is_defined && !known.has_stated_file && namesakes.size() == 1;
    meant[i] = is_misplaced ? namesakes[0] : i;
    if (functions_[meant[i]].line == kUnknown) functions_[meant[i]].line = known.line;
  }
  std::vector<FunctionId> ids;
  ids.reserve(meant.size());
  RepeatMeter repeats(input_name);
  for (const uint32_t i : meant) {
    const Symbol& symbol = functions_[i].symbol;
    for (const StringId text : {symbol.object, symbol.file, symbol.name})
      repeats.add(stacks[text].size());
    ids.push_back(function_of(stacks, symbol, functions_[i].line));
  }
  return ids;
}

CallGraph Records::build(size_t event, Stacks& stacks, bool calls_are_counted,
                         const std::string& input_name) {
  const std::vector<FunctionId> ids = intern_functions(stacks, input_name);
  const auto counted = [&](uint64_t calls) {
    return calls_are_counted ? std::optional(calls) : std::nullopt;
  };
  GraphBuilder builder;
  Event& sums = events_.at(event);
  sums.costs.resize(rows_.size());
  for (size_t i = 0; i < rows_.size(); ++i) {
    const Row& row = rows_[i];
    const FunctionId function = ids[row.function];
    const StringId file = row.file == stacks[function].file ? StringId::None : row.file;
    const FrameId frame =
        stacks.intern(Frame{.function = function, .line = row.line, .source_file = file});
    const double self = row.callee == kSelf ? sums.costs[i] : 0;
    builder.add(CallGraph::Node{.function = function, .self = self, .calls = counted(0)});
    if (row.callee == kSelf) {
      if (self != 0) builder.add(CallGraph::Line{frame, self});
      continue;
    }
    builder.add(CallGraph::Node{.function = ids[row.callee], .calls = counted(row.calls)});
    builder.add(CallGraph::Edge{.call_site = frame,
                                .callee = ids[row.callee],
                                .total = sums.costs[i],
                                .calls = counted(row.calls)});
  }
  CallGraph graph = builder.take();
  graph.total = sums.total;
  derive_totals(stacks, graph);
  std::map<FunctionId, double> stated;
  for (const auto& [function, total] : sums.stated_totals) stated[ids[function]] += total;
  for (CallGraph::Node& node : graph.nodes) {
    if (node.calls == 0) node.calls.reset();  // nothing counts the calls of an outermost function
    if (const auto found = stated.find(node.function); found != stated.end()) {
      node.total = std::max(node.self, std::min(found->second, graph.total));
    }
  }
  return graph;
}

}  // namespace truestack::callgrind
