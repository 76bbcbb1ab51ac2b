#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/io/limits.h"
#include "formats/pstats/marshal.h"
#include "formats/pstats/pstats.h"
#include "formats/transform/graph_builder.h"
#include "formats/transform/graph_cycles.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace pstats {
namespace {

using Object = Unmarshaller::Object;
using Type = Unmarshaller::Type;

// `(file, line, name): (outermost calls, calls, self, total, {caller: ...})`. In Tachyon's variant
// the counts are self and total samples, the line is the one being run, and a caller has samples.
class Reader {
 public:
  Reader(Input& input, Profile& profile)
      : name_(input.name()), data_(input.take_rest(), name_), profile_(profile) {}

  void read() {
    std::optional<Malformed> problem;
    try {
      read_entries();
    } catch (const Malformed& found) {
      problem = found;
    }
    if (problem && entries_.empty()) {
      throw Error(
          fmt::format("{} {}: not even its first function is whole. Copy or record it again.",
                      name_, problem->what()));
    }
    if (problem) {
      note_damage(profile_, fmt::format("{} {}. It was read up to its last whole function.", name_,
                                        problem->what()));
    }
    if (problem && looks_sampled()) is_sampled_ = true;
    build();
  }

 private:
  struct Entry {
    uint32_t key;
    uint32_t value;
  };

  const Object& item(uint32_t tuple, size_t index) const {
    return data_[data_[tuple].items[index]];
  }

  bool has_types(uint32_t tuple, std::initializer_list<Type> types) const {
    return data_[tuple].type == Type::Tuple &&
           std::ranges::equal(data_[tuple].items, types, {},
                              [&](uint32_t id) { return data_[id].type; });
  }

  bool is_key(uint32_t id) const { return has_types(id, {Type::Text, Type::Number, Type::Text}); }

  void read_entries() {
    constexpr Type kNumber = Type::Number;
    data_.open_dict();
    for (uint32_t key = data_.next(); data_[key].type != Type::End; key = data_.next()) {
      const uint32_t value = data_.next();
      if (has_types(key, {Type::Text}) && item(key, 0).text == "__sampled__") {
        is_sampled_ = true;
        continue;
      }
      expect(is_key(key) && has_types(value, {kNumber, kNumber, kNumber, kNumber, Type::Dict}));
      const std::vector<uint32_t>& callers = item(value, 4).items;
      kTableLimit.check(caller_count_ += callers.size(), name_);
      for (size_t i = 0; i < callers.size(); i += 2) {
        expect(is_key(callers[i]) &&
               (data_[callers[i + 1]].type == kNumber ||
                has_types(callers[i + 1], {kNumber, kNumber, kNumber, kNumber})));
      }
      entries_.push_back({key, value});
    }
  }

  // Tachyon's mark comes last, so a cut takes it away. But only there are times counts × a period.
  bool looks_sampled() const {
    double period = 0;
    return entries_.size() > 1 && std::ranges::all_of(entries_, [&](const Entry& entry) {
             const auto number = [&](size_t index) { return item(entry.value, index).number; };
             if (number(1) <= 0 || number(3) <= 0) return false;
             if (period == 0) period = number(3) / number(1);
             return std::abs(number(1) * period - number(3)) < period * 1e-6 &&
                    std::abs(number(0) * period - number(2)) < period * 1e-6;
           });
  }

  FrameId frame_of(uint32_t key) {
    const int32_t line = line_or_unknown(nearest_integer(item(key, 1).number));
    const std::string_view file = item(key, 0).text;
    const std::string_view name = item(key, 2).text;
    repeats_.add(file.size() + name.size());
    Stacks& stacks = profile_.stacks;
    if (is_sampled_) return stacks.intern(Frame{intern_function(stacks, name, file), line});
    Function function = stacks[intern_function(stacks, name, file, line)];
    if (file == "~" && function.kind == FrameKind::Python) function.kind = FrameKind::Native;
    return stacks.intern(Frame{stacks.intern(function)});
  }

  // We write 0, and pyinstrument -1, where the calls were not counted.
  std::optional<uint64_t> calls(const Object& count) const {
    if (!has_calls_) return std::nullopt;
    return std::max<int64_t>(0, nearest_integer(count.number));
  }

  void add_entry(const Entry& entry) {
    const FrameId frame = frame_of(entry.key);
    const FunctionId function = profile_.stacks[frame].function;
    const double self = item(entry.value, is_sampled_ ? 0 : 2).number;
    const double total = item(entry.value, is_sampled_ ? 1 : 3).number;
    builder_.add(CallGraph::Node{function, self, total, calls(item(entry.value, 1)),
                                 calls(item(entry.value, 0))});
    if (is_sampled_ && self != 0) builder_.add(CallGraph::Line{frame, self});
    total_ += self;

    const std::vector<uint32_t>& callers = item(entry.value, 4).items;
    for (size_t i = 0; i < callers.size(); i += 2) {
      CallGraph::Edge edge{.call_site = frame_of(callers[i]), .callee = function};
      const uint32_t costs = callers[i + 1];
      if (data_[costs].type == Type::Tuple) {
        // The two counts are the other way round here.
        edge.calls = calls(item(costs, 0));
        edge.outermost_calls = calls(item(costs, 1));
        edge.self = item(costs, 2).number;
        edge.total = item(costs, 3).number;
      } else if (is_sampled_) {
        edge.total = data_[costs].number;
      } else {
        edge.calls = calls(data_[costs]);
        edge.total = total * data_[costs].number / std::max(1.0, item(entry.value, 1).number);
        has_estimated_edges_ = true;
      }
      builder_.add(edge);
      // In a file that is cut off, a caller may have no entry.
      builder_.add(
          CallGraph::Node{profile_.stacks[edge.call_site].function, 0, 0, calls({}), calls({})});
    }
  }

  void build() {
    has_calls_ = !is_sampled_ && std::ranges::any_of(entries_, [&](const Entry& entry) {
      return item(entry.value, 1).number > 0;
    });
    for (const Entry& entry : entries_) add_entry(entry);
    CallGraph& graph = profile_.call_graph.emplace(builder_.take());
    graph.total = total_;
    profile_.info.measure().unit = Unit(is_sampled_ ? "samples" : "seconds");
    if (is_sampled_) settle_sampled(graph);
    if (has_estimated_edges_) {
      profile_.warnings.emplace_back(fmt::format(
          "{} has no time for each caller, so that was estimated from the number of calls.",
          name_));
    }
  }

  void settle_sampled(CallGraph& graph) {
    // A recursive function is counted at each of its lines, so their sum is only an upper bound.
    const std::vector<CallGraph::Node> sums = graph.nodes;
    derive_totals(profile_.stacks, graph);
    for (size_t i = 0; i < sums.size(); ++i) {
      if (sums[i].total > 0) graph.nodes[i].total = std::min(graph.nodes[i].total, sums[i].total);
    }
    for (const Entry& entry : entries_) {
      if (item(entry.value, 1).number < 1) continue;
      const double seconds = item(entry.value, 3).number / item(entry.value, 1).number;
      if (seconds >= 1e-9) profile_.info.measure().period_ns = nearest_integer(seconds * 1e9);
    }
  }

  std::string name_;
  Unmarshaller data_;
  Profile& profile_;
  RepeatMeter repeats_{name_};
  std::vector<Entry> entries_;
  GraphBuilder builder_;
  double total_ = 0;
  uint64_t caller_count_ = 0;
  bool is_sampled_ = false;
  bool has_calls_ = false;
  bool has_estimated_edges_ = false;
};

}  // namespace
}  // namespace pstats

bool looks_like_pstats(std::string_view start) {
  const auto code = [&](size_t at) { return static_cast<uint8_t>(start[at]) & 0x7FU; };
  if (start.size() < 2 || code(0) != '{') return false;
  if (start.size() == 2) return start[1] == '0';
  return (code(1) == ')' || code(1) == '(') && (start[2] == 3 || start[2] == 1);
}

void read_pstats(Input& input, Profile& profile, Sink& /*sink*/) {
  pstats::Reader(input, profile).read();
}

}  // namespace truestack
