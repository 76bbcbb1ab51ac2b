// Random profiles, written and read back. The seed is fixed; RC_PARAMS=seed=N tries another.

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <array>
#include <cstdlib>
#include <set>

#include "analysis/totals/function_totals.h"
#include "base/error.h"
#include "formats/support.h"

namespace truestack {
namespace {

constexpr int64_t kPeriodNs = 250'000;

// Chooses by a list of numbers, which RapidCheck can generate and shrink at little compile cost.
class Choices {
 public:
  explicit Choices(const std::vector<uint32_t>& numbers) : numbers_(numbers) {}

  bool any_left() const { return next_ < numbers_.size(); }
  int32_t below(uint32_t bound) {
    return any_left() ? static_cast<int32_t>(numbers_[next_++] % bound) : 0;
  }
  template <typename Array>
  auto among(const Array& array) {
    return array.at(static_cast<size_t>(below(static_cast<uint32_t>(array.size()))));
  }

 private:
  const std::vector<uint32_t>& numbers_;
  size_t next_ = 0;
};

FrameId random_frame(Choices& choose, Stacks& stacks) {
  constexpr std::array kNames{"f",     "Job.run", "<lambda>", "größe", "关于 it",
                              "(7) x", "a \"b\"", "😀\\n",    "g (h)", "# 12"};
  constexpr std::array kFiles{"app.py", "/srv/my app (2)/é.py", "C:\\x\\y.py", "<frozen runpy>"};
  const int32_t kind = choose.below(12);
  if (kind == 0) return stacks.marker(kGcMarker);
  if (kind == 1) {
    return stacks.intern(Frame{stacks.intern(
        Function{FrameKind::Native, stacks.intern("memcpy"), stacks.intern("/lib/libc.so.6")})});
  }
  const Function function{FrameKind::Python, stacks.intern(choose.among(kNames)),
                          stacks.intern(choose.among(kFiles))};
  const int32_t line = 1 + choose.below(3) * 40'000;
  const int32_t column = choose.below(2) * 200;
  return stacks.intern(Frame{.function = stacks.intern(function),
                             .line = line,
                             .end_line = line + choose.below(2),
                             .column = column,
                             .end_column = column + 5,
                             .opcode = choose.below(2) * 254});
}

Loaded random_profile(const std::vector<uint32_t>& numbers) {
  Choices choose(numbers);
  Loaded made;
  Profile& profile = made.profile;
  profile.info = {.measures = {{.period_ns = kPeriodNs}}, .has_times = true};
  const ProcessId process = profile.processes.add({.pid = 40});
  std::array<Sample, 3> latest{};
  for (size_t i = 0; i < latest.size(); ++i) {
    latest.at(i).thread = profile.threads.add({.process = process, .tid = 41 + i});
  }
  do {
    Sample& sample = latest.at(static_cast<size_t>(choose.below(3)));
    for (int32_t i = choose.below(4); i > 0; --i)
      sample.stack = profile.stacks[sample.stack].caller;
    for (int32_t i = choose.below(4); i > 0; --i) {
      sample.stack = profile.stacks.push(sample.stack, random_frame(choose, profile.stacks));
    }
    sample.time_ns += sample.duration_ns + kPeriodNs + choose.below(500) * 1000;
    sample.count = choose.below(4) == 1 ? 130 : 1;
    sample.weight = static_cast<double>(sample.count);
    sample.duration_ns = static_cast<int64_t>(sample.count - 1) * kPeriodNs;
    sample.state.set(StateBit::HoldsGil, choose.below(2) == 1);
    made.samples.push_back(sample);
  } while (choose.any_left());
  return made;
}

struct Kept {
  std::string_view format;
  bool threads = false;
  bool columns = false;
  bool everything = false;  // also times, states, ends and opcodes
};

std::string describe(const Loaded& loaded, const Sample& sample, const Kept& kept) {
  const Stacks& stacks = loaded.profile.stacks;
  const Thread& thread = loaded.profile.threads[sample.thread];
  std::string text;
  if (kept.threads && kept.format != "vmprof") text = fmt::format("{}", thread.tid);
  if (kept.format == "vmprof")
    text = fmt::format("{}", thread.tid + std::strtoull(stacks[thread.name].c_str(), nullptr, 16));
  for (StackId id = sample.stack; id != StackId::None; id = stacks[id].caller) {
    const Frame& frame = stacks[stacks[id].frame];
    const Function& function = stacks[frame.function];
    text += fmt::format("|{} {} {} {}", name_of(function.kind), stacks[function.name],
                        stacks[function.file], frame.line);
    if (kept.columns) text += fmt::format(" {}", frame.column);
    if (kept.everything)
      text += fmt::format(" {} {} {}", frame.end_line, frame.end_column, frame.opcode);
  }
  return text;
}

// As text, so that a failure is readable and RapidCheck has no further types to print.
std::string observations(const Loaded& loaded, const Kept& kept) {
  std::map<std::string, double> sums;
  for (const Sample& sample : loaded.samples) {
    const std::string stack = describe(loaded, sample, kept);
    if (!kept.everything) sums[stack] += sample.weight;
    for (uint64_t i = 0; kept.everything && i < sample.count; ++i) {
      const int64_t time = sample.time_ns + static_cast<int64_t>(i) * kPeriodNs;
      ++sums[fmt::format("{} {} {}", time, sample.state.is(StateBit::HoldsGil), stack)];
    }
  }
  std::string text;
  for (const auto& [key, weight] : sums) text += fmt::format("{} = {}\n", key, weight);
  return text;
}

std::string totals(const Loaded& loaded, const CallGraph& graph, double scale) {
  std::set<std::string> lines;
  const Stacks& stacks = loaded.profile.stacks;
  for (const CallGraph::Node& node : graph.nodes) {
    if (loaded.name_of_function(node.function) == "[no frames]") continue;
    lines.insert(fmt::format("{} {} {:.3f} {:.3f}\n", loaded.name_of_function(node.function),
                             stacks[stacks[node.function].file], node.self * scale,
                             node.total * scale));
  }
  std::string text = fmt::format("{:.3f}\n", graph.total * scale);
  for (const std::string& line : lines) text += line;
  return text;
}

void check(const std::function<void(const Loaded&)>& property) {
  setenv("RC_PARAMS", "seed=20150 max_success=60 max_size=300", 0);
  EXPECT_TRUE(
      rc::check([&](const std::vector<uint32_t>& numbers) { property(random_profile(numbers)); }));
}

TEST(RoundTrip, SampleFormatsKeepWhatTheyCanHold) {
  constexpr std::array<Kept, 6> kFormats{{{"truestack", true, true, true},
                                          {"tachyon", true, true, true},
                                          {"pprof", true, true},
                                          {"speedscope", true},
                                          {"vmprof", true},
                                          {"collapsed"}}};
  for (const Kept& kept : kFormats) {
    SCOPED_TRACE(kept.format);
    check([&](const Loaded& made) {
      const Loaded back = load_bytes(save_as(kept.format, made));
      RC_ASSERT(back.profile.format == std::string(kept.format));
      RC_ASSERT(observations(back, kept) == observations(made, kept));
      RC_ASSERT(back.profile.warnings.empty());
      RC_ASSERT(kept.format == "collapsed" || back.profile.info.period_ns() == kPeriodNs);
    });
  }
}

TEST(RoundTrip, CallGraphFormatsKeepSelfAndTotal) {
  for (const std::string_view format : {"callgrind", "pstats"}) {
    SCOPED_TRACE(format);
    check([&](const Loaded& made) {
      StackWeights weights;
      for (const Sample& sample : made.samples) weights.add_sample(sample);
      const Loaded back = load_bytes(save_as(format, made));
      RC_ASSERT(
          totals(back, back.profile.call_graph.value(), format == "pstats" ? 1e9 / kPeriodNs : 1) ==
          totals(made, call_graph_of(made.profile.stacks, weights), 1));
    });
  }
}

// Whatever is read from the start of a file was in the whole of it.
TEST(RoundTrip, ACutFileInventsNothing) {
  for (const std::string_view format : {"truestack", "tachyon", "pprof", "speedscope", "vmprof"}) {
    SCOPED_TRACE(format);
    check([&](const Loaded& made) {
      std::string bytes = save_as(format, made);
      bytes.resize(bytes.size() - 2 -
                   made.profile.stacks.stack_count() * 7919 % (bytes.size() / 2));
      Loaded back;
      try {
        back = load_bytes(bytes);
      } catch (const Error& error) {
        RC_ASSERT(std::string_view(error.what()).find("cut off") != std::string_view::npos);
      }
      std::map<std::string, double> whole = made.weights();
      for (const auto& [path, weight] : back.weights()) RC_ASSERT(weight <= whole[path]);
    });
  }
}

}  // namespace
}  // namespace truestack
