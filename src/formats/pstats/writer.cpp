#include <fmt/core.h>

#include <bit>
#include <map>

#include "formats/common/graph_writer.h"
#include "formats/io/bytes.h"
#include "formats/pstats/pstats.h"

namespace truestack {
namespace {

struct Costs {
  uint64_t calls = 0;  // stays 0 where they were not counted
  uint64_t outermost_calls = 0;
  double self = 0;
  double total = 0;

  template <typename Part>
  void add(const Part& part, double part_self) {
    calls += part.calls.value_or(0);
    outermost_calls += part.outermost_calls.value_or(part.calls.value_or(0));
    self += part_self;
    total += part.total;
  }
};

void append_count(std::string& bytes, uint64_t count) {
  if (count <= INT32_MAX) {
    bytes += 'i';
    append_integer(bytes, count, 4);
    return;
  }
  bytes += 'l';
  append_integer(bytes, (static_cast<unsigned>(std::bit_width(count)) + 14) / 15, 4);
  for (; count != 0; count >>= 15U) append_integer(bytes, count & 0x7FFFU, 2);
}

void append_text(std::string& bytes, std::string_view text) {
  bytes += 'u';
  append_integer(bytes, text.size(), 4);
  bytes += text;
}

void open_tuple(std::string& bytes, unsigned size) {
  bytes += '(';
  append_integer(bytes, size, 4);
}

class Writer final : public GraphWriter {
 public:
  Writer(Profile& profile, OutputFile& output)
      : GraphWriter(profile), profile_(profile), output_(output) {}

 private:
  struct Entry {
    Costs costs;
    std::map<std::string, Costs> callers;
  };

  void write(const std::vector<Column>& columns) override {
    const CallGraph& graph = columns[0].graph;
    // By marshalled key: functions that differ only in kind share one.
    std::map<std::string, Entry> entries;
    for (const CallGraph::Node& node : graph.nodes) {
      entries[key_of(node.function)].costs.add(node, node.self);
    }
    for (const CallGraph::Edge& edge : graph.edges) {
      const std::string caller = key_of(profile_.stacks[edge.call_site].function);
      entries.try_emplace(caller);
      entries[key_of(edge.callee)].callers[caller].add(edge, edge.self.value_or(0));
    }

    const auto nanoseconds = profile_.info.measure().nanoseconds();
    seconds_per_weight_ = nanoseconds.value_or(1e9) / 1e9;
    output_.write("{");
    for (const auto& [key, entry] : entries) {
      std::string bytes = key;
      open_tuple(bytes, 5);
      append_costs(bytes, entry.costs.outermost_calls, entry.costs.calls, entry.costs);
      bytes += '{';
      for (const auto& [caller, costs] : entry.callers) {
        bytes += caller;
        open_tuple(bytes, 4);
        append_costs(bytes, costs.calls, costs.outermost_calls, costs);
      }
      output_.write(bytes + '0');
    }
    output_.write("0");

    if (!nanoseconds) {
      profile_.warnings.emplace_back(
          fmt::format("pstats holds only times: what it shows as seconds are {}.",
                      profile_.info.unit().name()));
    }
    if (entries.empty()) {
      profile_.warnings.emplace_back(
          "the profile is empty, and Python's pstats refuses an empty file.");
    }
  }

  std::string key_of(FunctionId id) const {
    const Function& function = profile_.stacks[id];
    std::string bytes;
    open_tuple(bytes, 3);
    append_text(bytes, function.file == StringId::None ? "~" : profile_.stacks[function.file]);
    append_count(bytes, static_cast<uint64_t>(std::max(function.line, 0)));
    append_text(bytes, profile_.stacks[function.name]);
    return bytes;
  }

  void append_costs(std::string& bytes, uint64_t first, uint64_t second, const Costs& costs) const {
    append_count(bytes, first);
    append_count(bytes, second);
    for (const double weight : {costs.self, costs.total}) {
      bytes += 'g';
      append_integer(bytes, std::bit_cast<uint64_t>(weight * seconds_per_weight_), 8);
    }
  }

  Profile& profile_;
  OutputFile& output_;
  double seconds_per_weight_ = 1;
};

}  // namespace

std::unique_ptr<Sink> make_pstats_writer(Profile& profile, OutputFile& output) {
  return std::make_unique<Writer>(profile, output);
}

}  // namespace truestack
