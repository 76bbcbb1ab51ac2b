#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "base/quantity.h"
#include "formats/common/naming.h"
#include "formats/counter/counter.h"
#include "formats/counter/records.h"

namespace truestack {
namespace {

using image::take;
using image::take_text;

struct Explanation {
  image::Trouble trouble;
  std::string_view text;
  bool is_omission = true;
};

constexpr std::array kExplanations{
    Explanation{image::kOutOfSpace,
                "are too low: there was no room for them. Set TMPDIR to a folder with more space"},
    Explanation{image::kLostTrack,
                "are too low: a function jumped without an event, as under a debugger"},
    Explanation{image::kTracerReplaced,
                "are too low: it set a trace function, as coverage tools and debuggers do. Use "
                "Python 3.12 or later, where both can run"},
    Explanation{image::kProfilerReplaced,
                "lack calls into C: it set a profile function. Use Python 3.12 or later, where "
                "both can run"},
    Explanation{image::kSeedIgnored,
                "may differ between runs: with -E or -I, Python ignores PYTHONHASHSEED. Leave that "
                "option out",
                false},
    Explanation{image::kSubinterpreter,
                "are too low: it had a subinterpreter, and those are not counted"},
    Explanation{image::kThreadFoundLate,
                "are too low: a thread that C code started ran Python before it was found. Use "
                "Python 3.12 or later"},
    Explanation{image::kChildNotFollowed,
                "are too low: it started another Python process, which only 'truestack count' "
                "follows. Use that, or start the process within truestack.exclude()"},
};

// These wrap around while one image is taken off another.
struct Sums {
  uint64_t self = 0;
  uint64_t total = 0;
  uint64_t calls = 0;
  uint64_t outermost_calls = 0;
};

// A process that is killed within a call may leave a sum below zero.
uint64_t settled(uint64_t sum) { return static_cast<int64_t>(sum) < 0 ? 0 : sum; }

double cost(uint64_t sum) { return static_cast<double>(settled(sum)); }

class Reader {
 public:
  explicit Reader(Profile& profile) : profile_(profile), stacks_(profile.stacks) {}

  auto visitor() {
    return [this](image::Kind kind, std::string_view bytes) { add(kind, bytes); };
  }

  void finish() {
    end_image();
    explain_troubles();
    profile_.info.measure().unit = Unit("opcodes");
    profile_.call_graph = graph();
  }

 private:
  struct Image {
    uint64_t sign = 1;
    std::unordered_map<uint32_t, FunctionId> functions;
    std::unordered_map<uint32_t, uint64_t> clocks;
    std::vector<image::Node> nodes;
    std::vector<image::Edge> edges;
    std::map<std::pair<uint32_t, int32_t>, uint64_t> lines;
  };

  void add(image::Kind kind, std::string_view bytes) {
    if (kind == image::Kind::Header) {
      begin_image(bytes);
    } else if (kind == image::Kind::Function) {
      const auto record = take<image::Function>(bytes);
      const StringId name = stacks_.intern(take_text(bytes, record.name_size));
      const StringId file = stacks_.intern(take_text(bytes, record.file_size));
      image_.functions[record.id] =
          stacks_.intern(Function{record.is_builtin != 0 ? FrameKind::Native : FrameKind::Python,
                                  name, file, line_or_unknown(record.line)});
    } else if (kind == image::Kind::Clock) {
      const auto record = take<image::Clock>(bytes);
      image_.clocks[record.id] = record.opcodes;
    } else if (kind == image::Kind::Node) {
      image_.nodes.push_back(take<image::Node>(bytes));
    } else if (kind == image::Kind::Edge) {
      image_.edges.push_back(take<image::Edge>(bytes));
    } else if (kind == image::Kind::Segment) {
      const auto record = take<image::Segment>(bytes);
      for (uint32_t i = 0; i < record.lines && !bytes.empty(); ++i) {
        const auto share = take<image::LineShare>(bytes);
        image_.lines[{record.function, line_or_unknown(share.line)}] += record.runs * share.opcodes;
      }
    }
  }

  void begin_image(std::string_view bytes) {
    end_image();
    const image::Beginning beginning(bytes);
    const image::Header& header = beginning.header;
    image_.sign = header.sign < 0 ? UINT64_MAX : 1;
    const StringId version = stacks_.intern(beginning.version);
    const StringId command = stacks_.intern(beginning.command);
    const Process process{header.pid, header.parent_pid, command, version};
    if (profile_.processes.size() == 1) profile_.info.command = stacks_[command];
    if (process != last_process_) profile_.processes.add(last_process_ = process);
    for (const Explanation& explanation : kExplanations) {
      if ((header.troubles & explanation.trouble) != 0)
        troubled_[explanation.trouble].insert(header.pid);
    }
  }

  void explain_troubles() {
    for (const auto& [trouble, text, is_omission] : kExplanations) {
      const std::set<int32_t>& pids = troubled_[trouble];
      if (pids.empty()) continue;
      const std::string others =
          pids.size() == 1 ? "" : fmt::format(" (and {} more)", format_count(pids.size() - 1));
      const std::string sentence =
          fmt::format("the counts of process {}{} {}.", *pids.begin(), others, text);
      if (is_omission)
        profile_.info.omissions.push_back(sentence);
      else
        profile_.warnings.emplace_back(sentence);
    }
  }

  void end_image() {
    const uint64_t sign = image_.sign;
    auto& functions = image_.functions;
    for (const image::Node& node : image_.nodes) {
      Sums& sums = nodes_[functions[node.function]];
      sums.total += sign * (node.total + (node.depth != 0 ? image_.clocks[node.clock] : 0));
      sums.outermost_calls += sign * node.outermost_calls;
    }
    for (const image::Edge& edge : image_.edges) {
      nodes_[functions[edge.callee]].calls += sign * edge.calls;
      Sums& sums =
          edges_[{functions[edge.caller], line_or_unknown(edge.line), functions[edge.callee]}];
      sums.self += sign * edge.self;
      sums.total += sign * (edge.total + (edge.is_open != 0 ? image_.clocks[edge.clock] : 0));
      sums.calls += sign * edge.calls;
      sums.outermost_calls += sign * edge.outermost_calls;
    }
    for (const auto& [place, opcodes] : image_.lines) {
      nodes_[functions[place.first]].self += sign * opcodes;
      lines_[{functions[place.first], place.second}] += sign * opcodes;
    }
    image_ = {};
  }

  CallGraph graph() {
    // What only waited, further out on the stack than the counted code, is left out.
    std::erase_if(nodes_, [](const auto& entry) {
      const Sums& sums = entry.second;
      return entry.first == FunctionId::None || settled(sums.self) + settled(sums.calls) == 0;
    });
    CallGraph graph;
    for (const auto& [function, sums] : nodes_) {
      graph.total += cost(sums.self);
      graph.nodes.push_back({function, cost(sums.self), std::max(cost(sums.self), cost(sums.total)),
                             settled(sums.calls), settled(sums.outermost_calls)});
    }
    for (const auto& [key, sums] : edges_) {
      const auto& [caller, line, callee] = key;
      if (!nodes_.contains(caller) || !nodes_.contains(callee) ||
          settled(sums.calls) + settled(sums.total) + settled(sums.self) == 0)
        continue;
      graph.edges.push_back({stacks_.intern(Frame{caller, line}), callee, cost(sums.total),
                             cost(sums.self), settled(sums.calls), settled(sums.outermost_calls)});
    }
    for (const auto& [place, opcodes] : lines_) {
      if (settled(opcodes) != 0 && nodes_.contains(place.first))
        graph.lines.push_back({stacks_.intern(Frame{place.first, place.second}), cost(opcodes)});
    }
    return graph;
  }

  Profile& profile_;
  Stacks& stacks_;
  Image image_;
  Process last_process_;
  std::map<image::Trouble, std::set<int32_t>> troubled_;
  std::map<FunctionId, Sums> nodes_;
  std::map<std::tuple<FunctionId, int32_t, FunctionId>, Sums> edges_;
  std::map<std::pair<FunctionId, int32_t>, uint64_t> lines_;
};

}  // namespace

bool looks_like_counter_image(std::string_view start) {
  const auto header = take<image::Header>(start);
  return header.prefix.kind == image::Kind::Header && header.signature == image::kSignature;
}

void read_counter_images(Input& input, Profile& profile, Sink& /*sink*/) {
  Reader reader(profile);
  image::for_each_record(input, reader.visitor());
  reader.finish();
}

std::vector<CountedProcess> read_counter_files(const std::vector<std::string>& paths,
                                               Profile& profile) {
  Reader reader(profile);
  std::vector<CountedProcess> processes;
  for (const std::string& path : paths) {
    Input input(path);
    processes.push_back(read_counted_process(input, reader.visitor()));
  }
  reader.finish();
  return processes;
}

}  // namespace truestack
