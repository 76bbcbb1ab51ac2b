#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "analysis/diff/noise.h"
#include "analysis/selection/selection.h"
#include "analysis/totals/function_totals.h"

namespace truestack {
namespace {

// Few functions in deep stacks, so that every kind of recursion occurs.
struct RandomProfile {
  explicit RandomProfile(unsigned seed) {
    std::mt19937 random(seed);
    for (int i = 0; i < 200; ++i) {
      StackId stack{};
      std::vector<FunctionId> path;
      for (auto depth = 1 + random() % 9; depth > 0; --depth) {
        path.push_back(
            stacks.intern(Function{.name = stacks.intern(std::to_string(random() % 5))}));
        const auto line = static_cast<int32_t>(random() % 3);
        stack = stacks.push(stack, stacks.intern(Frame{.function = path.back(), .line = line}));
      }
      const auto weight = static_cast<double>(1 + random() % 4);
      weights.add_sample({.weight = weight, .stack = stack});
      samples.emplace_back(path, weight);
    }
  }

  Stacks stacks;
  StackWeights weights;
  std::vector<std::pair<std::vector<FunctionId>, double>> samples;
};

TEST(CallGraphOf, AgreesWithCountingEachSample) {
  using Pair = std::pair<FunctionId, FunctionId>;
  for (unsigned seed = 0; seed < 20; ++seed) {
    const RandomProfile made(seed);
    std::map<FunctionId, std::pair<double, double>> nodes;
    std::map<Pair, double> edges;
    for (const auto& [path, weight] : made.samples) {
      nodes[path.back()].first += weight;
      for (const FunctionId id : std::set(path.begin(), path.end())) nodes[id].second += weight;
      std::set<Pair> pairs;
      for (size_t i = 1; i < path.size(); ++i) pairs.emplace(path[i - 1], path[i]);
      for (const Pair& pair : pairs) edges[pair] += weight;
    }

    const CallGraph graph = call_graph_of(made.stacks, made.weights);
    decltype(nodes) found_nodes;
    decltype(edges) found_edges;
    double on_lines = 0;
    for (const auto& node : graph.nodes) found_nodes[node.function] = {node.self, node.total};
    for (const auto& edge : graph.edges)
      found_edges[{made.stacks[edge.call_site].function, edge.callee}] += edge.total;
    for (const auto& line : graph.lines) on_lines += line.self;
    EXPECT_EQ(found_nodes, nodes);
    EXPECT_EQ(found_edges, edges);
    EXPECT_EQ(on_lines, graph.total);
  }
}

TEST(CutToRange, SplitsARunWithoutLosingOrRepeatingAnObservation) {
  const Sample run{.time_ns = 100, .duration_ns = 90, .count = 10, .weight = 20};
  const auto middle = cut_to_range(run, {115, 150}, {});
  EXPECT_EQ(middle, (Sample{.time_ns = 120, .duration_ns = 20, .count = 3, .weight = 6}));
  for (int64_t cut = 90; cut < 200; ++cut) {
    const Sample none{.count = 0};
    EXPECT_EQ(cut_to_range(run, {std::nullopt, cut}, {}).value_or(none).count +
                  cut_to_range(run, {cut, std::nullopt}, {}).value_or(none).count,
              10);
  }
  EXPECT_FALSE(cut_to_range(run, {191, 300}, {}));
  EXPECT_FALSE(cut_to_range(run, {121, 129}, {}));
}

TEST(CutToRange, SplitsAWeighedSampleByItsPeriodsAndKeepsOneObservation) {
  const Info info{.measures = {{.period_ns = 10}}, .has_times = true, .engine = "timer"};
  const Sample weighed{.time_ns = 100, .weight = 50};
  EXPECT_EQ(cut_to_range(weighed, {0, 200}, info), (Sample{.time_ns = 100, .weight = 10}));
  EXPECT_EQ(cut_to_range(weighed, {200, 900}, info),
            (Sample{.time_ns = 200, .count = 0, .weight = 40}));
  EXPECT_FALSE(cut_to_range(weighed, {591, 900}, info));
  EXPECT_FALSE(cut_to_range({.time_ns = 100, .count = 0}, {200, 900}, info));
}

TEST(MemoryHistory, StaysSmallAndKeepsThePeak) {
  MemoryHistory history;
  for (int64_t i = 0; i < 50'000; ++i)
    history.add({i * 1000, ProcessId{1}, i == 31'337 ? 900U : 5U});
  const auto readings = history.readings();
  EXPECT_LE(readings.size(), MemoryHistory::kMostReadings);
  EXPECT_GE(readings.size(), MemoryHistory::kMostReadings / 2);
  EXPECT_EQ(std::ranges::count(readings, MemoryReading{31'337'000, ProcessId{1}, 900}), 1);
  EXPECT_EQ(history.peak(ProcessId{1}), 900);
}

TEST(Selection, TimeFromTheBooksIsInTheTotalAndIsNoObservation) {
  Profile profile;
  Tally tally;
  tally.add_sample({.weight = 4, .thread = profile.threads.add({.tid = 7})});
  const ThreadId books = profile.threads.add({.name = profile.stacks.intern(kMissedMarker)});
  tally.add_sample({.count = 50, .weight = 50, .thread = books});
  const Selection selection(profile, tally, {});
  EXPECT_EQ(selection.total, 54);
  EXPECT_EQ(selection.observations, 1);
}

TEST(Census, AProcessThatExecsIsOneProcess) {
  Profile profile;
  Tally tally;
  for (const char* command : {"first", "second"}) {
    const ProcessId process =
        profile.processes.add({.pid = 7, .command = profile.stacks.intern(command)});
    tally.add_sample({.thread = profile.threads.add({.process = process, .tid = 7})});
    tally.add_memory({0, process, 100 - index_of(process)});
  }
  profile.threads.add({.process = profile.processes.add({.pid = 8}), .tid = 8});

  const Census census = take_census(profile, tally.rows(), tally.memory());
  ASSERT_EQ(census.threads.size(), 1);
  ASSERT_EQ(census.processes.size(), 1);
  EXPECT_EQ(census.threads[0].total, 2);
  EXPECT_EQ(profile.stacks[census.processes[0].process.command], "second");
  EXPECT_EQ(census.processes[0].peak_resident_bytes, 99);
}

double poisson(double mean, int count) {
  return std::exp(count * std::log(mean) - mean - std::lgamma(count + 1));
}

// The exact chance that two recordings of such lengths are said to differ.
double chance_of_change(double before, double after, double before_quantum, double after_quantum) {
  const NoiseTest test({{before_quantum, after_quantum}}, 1);
  const auto most = [](double mean) { return static_cast<int>(mean + 8 * std::sqrt(mean) + 8); };
  double chance = 0;
  for (int a = 0; a < most(before / before_quantum); ++a) {
    for (int b = 0; b < most(after / after_quantum); ++b) {
      const Verdict verdict = test.judge({{a * before_quantum, b * after_quantum}}).verdict;
      if (verdict == Verdict::Grew || verdict == Verdict::Shrank)
        chance += poisson(before / before_quantum, a) * poisson(after / after_quantum, b);
    }
  }
  return chance;
}

TEST(NoiseTest, KeepsItsRiskForFewSamplesAndUnequalRates) {
  for (const double length : {0.5, 3.0, 20.0, 200.0}) {
    for (const double quantum : {1.0, 10.0, 100.0})
      EXPECT_LE(chance_of_change(length, length, 1, quantum), NoiseTest::kRisk);
  }
}

TEST(NoiseTest, IsNotMuchMoreCarefulThanItSays) {
  EXPECT_GT(chance_of_change(200, 200, 1, 1), NoiseTest::kRisk / 2);
  EXPECT_GT(chance_of_change(200, 300, 1, 1), 0.95);
}

TEST(NoiseTest, AsksMoreOfOneAmongManyFunctions) {
  EXPECT_EQ(NoiseTest({{1, 1}}, 1).judge({{1000, 1140}}).verdict, Verdict::Grew);
  EXPECT_EQ(NoiseTest({{1, 1}}, 100).judge({{1000, 1140}}).verdict, Verdict::Noise);
}

}  // namespace
}  // namespace truestack
