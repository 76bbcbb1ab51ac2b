#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "formats/io/bytes.h"
#include "formats/io/lines.h"
#include "formats/support.h"
#include "formats/transform/estimate.h"
#include "formats/transform/sample_log.h"

namespace truestack {
namespace {

using namespace std::string_literals;
using Weights = std::map<std::string, double>;

// As a slow pipe does.
class ByteByByte final : public Source {
 public:
  explicit ByteByByte(std::string bytes) : bytes_(std::move(bytes)) {}

  bool append_to(std::string& buffer) override {
    if (next_ == bytes_.size()) return false;
    buffer += bytes_[next_++];
    return true;
  }

 private:
  std::string bytes_;
  size_t next_ = 0;
};

TEST(Lines, EndAnywhereInTheBuffer) {
  std::string text;
  std::string expected;
  for (size_t size = 0; size < 70; ++size) {
    for (const char* end : {"\r\n", "\n", "\r"}) {
      text += std::string(size + 1, 'x') + end;
      expected += std::string(size + 1, 'x') + '|';
    }
  }
  Input input("test", std::make_unique<ByteByByte>(text + "last"));
  LineReader lines(input);
  std::string joined;
  while (const auto line = lines.next()) joined += std::string(*line) + '|';
  EXPECT_EQ(joined, expected + "last|");
  EXPECT_FALSE(lines.was_terminated());
}

TEST(Lines, ComeInTheEncodingThatAMarkDeclares) {
  // After the mark, pairs of surrogates lie across the ends of all blocks.
  std::string wide = "\xFF\xFE";
  std::string expected;
  for (int i = 0; i < 40'000; ++i) {
    wide += "\x3D\xD8\x00\xDE"s;
    expected += "😀";
  }
  EXPECT_EQ(first_lines(wide), std::vector{expected});
  EXPECT_EQ(first_lines(wide + "\x3D\xD8"), std::vector{expected + "\uFFFD"});
  EXPECT_THROW(first_lines(wide + "\x3D\xD8x\0"s), Error);
}

TEST(SampleLog, GivesBackMoreThanItHoldsInMemory) {
  const auto sample_at = [](uint32_t i) {
    return Sample{.time_ns = int64_t{i % 7} * -1'000'000'000'000,
                  .weight = i / 3.0,
                  .thread = ThreadId{i % 5},
                  .stack = StackId{i * 4099},
                  .task = TaskId{i / 1000}};
  };
  constexpr uint32_t kCount = 220'000;
  SampleLog log;
  for (uint32_t i = 0; i < kCount; ++i) log.add_sample(sample_at(i));
  log.add_memory({1, ProcessId{2}, 3});
  Collector back;
  log.replay(back, "");
  ASSERT_EQ(back.samples.size(), kCount);
  for (uint32_t i = 0; i < kCount; ++i) ASSERT_TRUE(back.samples[i] == sample_at(i)) << i;
  EXPECT_TRUE((back.memory == std::vector<MemoryReading>{{1, ProcessId{2}, 3}}));
}

TEST(Collapsed, ReadsEverySpelling) {
  const Loaded loaded = load_bytes(
      "process 1:\"sh -c a;b\";process 2:\"python\";thread (0x1F): a b;f (x (1).py:3) 1\n"
      "tid:7;<native>;x.py:A.f:4;<GC> 2\n"
      "main;std::sort(int*) (libx.so);schedule_[k] 3.5\n"
      "main;py::f:/srv/x.py 4\n"
      "main;py::f:/srv/x.pyi 5\n");
  EXPECT_EQ(loaded.weights(), (Weights{{"f", 1},
                                       {"[native]>A.f>[gc]", 2},
                                       {"main>std::sort(int*)>schedule", 3.5},
                                       {"main>f", 9}}));
  const Profile& profile = loaded.profile;
  const Thread& thread = profile.threads[loaded.samples[0].thread];
  EXPECT_EQ(thread.tid, 31U);
  EXPECT_EQ(profile.processes[thread.process].pid, 2);
  EXPECT_EQ(profile.stacks[profile.stacks.innermost_function(loaded.samples[2].stack)].kind,
            FrameKind::Kernel);
}

TEST(Collapsed, ARowOfOneFrameIsNotATitle) {
  EXPECT_EQ(load_bytes("idle 3\nmy main 2\nmy main;b 1\n").weights(),
            (Weights{{"idle", 3}, {"my main", 2}, {"my main>b", 1}}));
}

TEST(Collapsed, BlankLinesDoNotMakeATitle) {
  EXPECT_EQ(load_bytes("idle 3\n\na;b 1\n\n").weights(), (Weights{{"idle", 3}, {"a>b", 1}}));
  EXPECT_EQ(load_bytes("Run 3\n\na;b 1\na;b 1\n").weights(), (Weights{{"a>b", 2}}));
}

TEST(Speedscope, ReadsEventsAsTimes) {
  const Loaded loaded = load_bytes(R"({"profiles": [{"events": [
      {"type": "O", "frame": 0, "at": 10}, {"type": "O", "frame": 1, "at": 11},
      {"type": "C", "frame": 1, "at": 15}, {"type": "C", "frame": 0, "at": 17},
      {"type": "O", "frame": 1, "at": 30}, {"type": "C", "frame": 1, "at": 31}],
      "type": "evented", "unit": "milliseconds"}],
      "shared": {"frames": [{"name": "a"}, {"name": "b", "col": null}]}})");
  EXPECT_EQ(loaded.weights(), (Weights{{"a", 3}, {"a>b", 4}, {"b", 1}}));
  EXPECT_EQ(loaded.profile.info.unit().name(), "milliseconds");
  EXPECT_EQ(loaded.samples.back().time_ns, 20'000'000);
}

std::string speedscope_up_to_weights(std::string_view weights) {
  return R"({"shared": {"frames": [{"name": "a"}, {"name": "b"}]}, "profiles": [
      {"type": "sampled", "unit": "none", "samples": [[0], [1]], "weights": [)" +
         std::string(weights);
}

TEST(Speedscope, ReadsNumbersExactly) {
  const std::string text = speedscope_up_to_weights("0.184467440737095516159, 7.038531e-26]}]}");
  EXPECT_EQ(load_bytes(text).weights(),
            (Weights{{"a", 0.184467440737095516159}, {"b", 7.038531e-26}}));
}

TEST(Speedscope, LeavesOutAWeightThatIsCutOffOrOutOfRange) {
  for (const char* weights : {"3, 12", "3, 9e308]}]}", "3, 128.7483646783648483836483e-336]}]}"}) {
    const Loaded loaded = load_bytes(speedscope_up_to_weights(weights));
    EXPECT_EQ(loaded.weights(), (Weights{{"a", 3}})) << weights;
    EXPECT_EQ(loaded.profile.info.omissions.size(), 1U) << weights;
  }
}

TEST(Speedscope, DropsPySpysFramesForProcessAndThread) {
  const Loaded loaded =
      load_bytes(R"json({"exporter": "py-spy@0.4", "profiles": [{"type": "sampled",
      "name": "Process 4 Thread 5 \"\"", "unit": "none", "samples": [[0, 1, 2]], "weights": [2]}],
      "shared": {"frames": [{"name": "process 4:\"a;b\""}, {"name": "thread (5)"}, {"name": "f"}]}})json");
  EXPECT_EQ(loaded.weights(), (Weights{{"f", 2}}));
  EXPECT_EQ(loaded.profile.threads[loaded.samples[0].thread].tid, 5U);
}

TEST(Mojo, RepeatsStacksAndKeepsTasksOutOfThem) {
  const std::string names =
      "\x0B\x02"
      "a.py\0\x0B\x03"
      "f\0\x0B\x04"
      "g\0"s;
  const std::string frames = "\x03\x05\x02\x03\x01\0\0\0\x03\x06\x02\x04\x01\0\0\0"s;
  const std::string start =
      "\x02\x07\0"
      "1\0"s;
  const Loaded loaded = load_bytes("MOJ\x04" + start + names + frames + "\x05\x05\x09\x0A" + start +
                                   "\x05\x06\x0D\x0E\x01\x03\x01\x05\x05\x09\x14");
  EXPECT_EQ(loaded.weights(), (Weights{{"f", 10}, {"f>g", 20}}));
}

TEST(Vmprof, NamesNativeFramesOf2015FromTheMemoryMap) {
  constexpr uint64_t kId = 0x7000'0000'0000'0010;
  std::string bytes;
  const auto add = [&](std::initializer_list<uint64_t> words) {
    for (const uint64_t word : words) append_integer(bytes, word, 8);
  };
  add({0, 3, 0, 1000, 0});
  bytes += '\x01';
  add({1, 8, 0x1010, 0x1010, 0x9999, 2, kId, 3, kId + 1, 0});
  bytes += '\x02';
  add({kId, 11});
  bytes +=
      "py:f:3:a.py\x03"
      "1000-2000 r-xp 00000400 08:01 5 /lib/x.so\n";
  const Loaded loaded = load_bytes(bytes);
  EXPECT_EQ(loaded.weights(), (Weights{{"f>f>0x410", 1}}));
  const Stacks& stacks = loaded.profile.stacks;
  const StackId stack = loaded.samples[0].stack;
  EXPECT_EQ(stacks[stacks[stacks.innermost_function(stack)].file], "/lib/x.so");
  EXPECT_EQ(stacks[stacks.innermost_function(stacks[stack].caller)].kind, FrameKind::Jit);
}

TEST(Damage, StaysWithASavedCopy) {
  std::string rows;
  for (int i = 0; i < 20'000; ++i) rows += fmt::format("main;f{} 1\n", i);
  const Loaded whole = load_bytes(rows);
  EXPECT_TRUE(whole.profile.info.omissions.empty());
  for (const char* format : {"truestack", "tachyon", "vmprof", "callgrind", "pstats", "collapsed",
                             "pprof", "speedscope"}) {
    std::string bytes = save_as(format, whole);
    bytes.resize(bytes.size() - 3);
    const Loaded cut = load_bytes(bytes);
    ASSERT_EQ(cut.profile.info.omissions.size(), 1U) << format;
    EXPECT_EQ(cut.profile.info.omissions[0], cut.profile.warnings.at(0));
    EXPECT_EQ(load_bytes(save_as("truestack", cut)).profile.info.omissions,
              cut.profile.info.omissions);
  }
  for (const std::string& bytes :
       {"a 1 1.0: cycles:\n\t1 f (a)\n\na 1 1.1: cycles:\n\t1 f"s, "100.00%  a  [.] f\n 0.00% a"s,
        "MOJ\1\2\1a\0\x09\1\2"s, "a;b 1\n???\na;c 1\n"s}) {
    EXPECT_EQ(load_bytes(bytes).profile.info.omissions.size(), 1U) << bytes;
  }
}

Weights totals_of(const Loaded& loaded) {
  Weights totals;
  for (const auto& node : loaded.profile.call_graph->nodes)
    totals[loaded.name_of_function(node.function)] = node.total;
  return totals;
}

TEST(Callgrind, NeverSumsRecursiveCalls) {
  const Loaded loaded = load_bytes(
      "events: Ir\nfn=main\n1 1\ncfn=a\ncalls=1 5\n* 30\n"
      "fn=a\n5 10\ncfn=a\ncalls=9 5\n+1 400\ncfn=b\ncalls=3 8\n* 900\n"
      "fn=b\n8 15\ncfn=a\ncalls=2 5\n* 800\ncfn=leaf\ncalls=1 9\n* 5\nfn=leaf\n9 5\n");
  EXPECT_EQ(totals_of(loaded), (Weights{{"main", 31}, {"a", 30}, {"b", 30}, {"leaf", 5}}));
}

TEST(Callgrind, FindsACalleeWhoseFileWasLeftOut) {
  const Loaded loaded = load_bytes(
      "events: Op\nfl=(0) a.py\nfn=(0) f\n1 1\ncfn=(1) g\ncalls=1 3\n1 2\nfl=(1) b.py\nfn=(1)\n3 "
      "2\n");
  EXPECT_EQ(loaded.profile.call_graph->nodes.size(), 2U);
}

Weights estimate(const std::string& callgrind) {
  Loaded loaded = load_bytes(callgrind);
  Collector collector;
  estimate_samples(loaded.profile, collector);
  loaded.samples = collector.samples;
  return loaded.weights();
}

TEST(Estimate, SharesSelfCostAmongCallers) {
  EXPECT_EQ(estimate("events: Ir\nfn=a\ncfn=c\ncalls=1 0\n0 30\nfn=b\n0 2\ncfn=c\ncalls=1 0\n0 10\n"
                     "fn=c\n0 20\ncfn=d\ncalls=1 0\n0 20\nfn=d\n0 20\n"),
            (Weights{{"[estimated]>a>c", 15},
                     {"[estimated]>a>c>d", 15},
                     {"[estimated]>b", 2},
                     {"[estimated]>b>c", 5},
                     {"[estimated]>b>c>d", 5}}));
}

TEST(Estimate, StaysSmallAndExactWithExponentiallyManyPaths) {
  constexpr int kLayers = 40;
  std::string text = "events: Ir\n";
  for (int layer = 0; layer < kLayers; ++layer) {
    for (const char side : {'a', 'b'}) {
      text += fmt::format("fn={}{}\n0 2\n", side, layer);
      if (layer + 1 == kLayers) continue;
      text += fmt::format("cfn=a{0}\ncalls=1 0\n0 {1}\ncfn=b{0}\ncalls=1 0\n0 {1}\n", layer + 1,
                          kLayers - 1 - layer);
    }
  }
  Weights self;
  for (const auto& [path, weight] : estimate(text))
    self[path.substr(path.rfind('>') + 1)] += weight;
  EXPECT_EQ(self.size(), 2U * kLayers);
  for (const auto& [name, weight] : self) EXPECT_EQ(weight, 2) << name;
}

}  // namespace
}  // namespace truestack
