#include <gmock/gmock.h>

#include "base/error.h"
#include "rolling/period_cutter.h"
#include "sending/otlp_settings.h"

namespace truestack {
namespace {

using Variables = std::map<std::string, std::string>;

OtlpSettings settings_of(const std::string& url, const Variables& variables = {}) {
  return read_otlp_settings(url, [&](const char* name) {
    return variables.contains(name) ? variables.at(name).c_str() : nullptr;
  });
}

TEST(OtlpSettings, ResolveTheUrlAsSpecified) {
  const auto url_of = [](const std::string& url, const Variables& variables = {}) {
    return settings_of(url, variables).endpoint.url;
  };
  const Variables::value_type all{"OTEL_EXPORTER_OTLP_ENDPOINT", "http://a.invalid/base/"};
  const Variables::value_type own{"OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", "http://b.invalid"};
  EXPECT_EQ(url_of("env"), "http://localhost:4318/v1development/profiles");
  EXPECT_EQ(url_of("env", {all}), "http://a.invalid/base/v1development/profiles");
  EXPECT_EQ(url_of("env", {all, own}), "http://b.invalid");
  EXPECT_EQ(url_of("https://c.invalid:1/", {own}), "https://c.invalid:1/v1development/profiles");
  EXPECT_EQ(url_of("http://c.invalid/own?key=1"), "http://c.invalid/own?key=1");
  EXPECT_EQ(settings_of("http://me:word@c.invalid/own?key=1").shown_url, "http://c.invalid/own");
}

TEST(OtlpSettings, RefuseWhatCannotBeMeant) {
  for (const char* url : {"", "c.invalid:4318", "http://", "grpc://c.invalid"})
    EXPECT_THROW(settings_of(url), Error) << url;
  for (const auto& [suffix, value] : Variables{{"PROTOCOL", "grpc"},
                                               {"TIMEOUT", "10s"},
                                               {"COMPRESSION", "zip"},
                                               {"HEADERS", "no-value"},
                                               {"PROFILES_HEADERS", "a=b%0D%0Ac: d"},
                                               {"CERTIFICATE", "/no/such/file"}})
    EXPECT_THROW(settings_of("env", {{"OTEL_EXPORTER_OTLP_" + suffix, value}}), Error) << suffix;
}

struct Collected final : Sink {
  void add_sample(const Sample& sample) override { samples.push_back(sample); }

  std::vector<Sample> samples;
};

struct Cutting : testing::Test {
  static constexpr int64_t kEveryNs = 1'000'000'000;

  const std::vector<Sample>& samples_of(size_t number) const {
    return dynamic_cast<Collected&>(*closed.at(number)->sink).samples;
  }

  Profile recording;
  ThreadId thread = recording.threads.add({.tid = 7});
  std::vector<std::shared_ptr<Period>> closed;
  PeriodCutter cutter{
      recording,
      {kEveryNs, std::nullopt, [](Profile&) { return std::make_unique<Collected>(); },
       [this](std::shared_ptr<Period> period) { closed.push_back(std::move(period)); }}};
};

TEST_F(Cutting, ARunIsSplitWhereThePeriodsEnd) {
  constexpr int64_t kStep = kEveryNs / 10;
  cutter.add_sample({8 * kStep, 12 * kStep, 13, 13, thread});
  cutter.finish();
  EXPECT_THAT(samples_of(0), testing::ElementsAre(Sample{8 * kStep, kStep, 2, 2, thread}));
  EXPECT_THAT(samples_of(1), testing::ElementsAre(Sample{0, 9 * kStep, 10, 10, thread}));
  EXPECT_THAT(samples_of(2), testing::ElementsAre(Sample{0, 0, 1, 1, thread}));
}

TEST_F(Cutting, ASampleForAClosedPeriodIsCountedAsLost) {
  cutter.add_sample({.thread = thread});
  cutter.settle(kEveryNs * 3 / 2);
  cutter.add_sample({.time_ns = 5, .thread = thread});
  cutter.finish();
  EXPECT_EQ(samples_of(0).size(), 1);
  EXPECT_THAT(samples_of(1), testing::IsEmpty());
  EXPECT_EQ(closed[1]->profile.info.quality.lost, 1);
}

TEST_F(Cutting, AThreadStaysOneRowThroughARenewal) {
  const ThreadId survivor = recording.threads.add({.tid = 8});
  cutter.add_sample({.thread = thread});
  cutter.add_sample({.thread = survivor});
  const Profile old = std::exchange(recording, {});
  ProfileCopier keep(old, recording);
  const ThreadId renumbered = keep(survivor);
  cutter.follow(keep);
  cutter.add_sample({.thread = renumbered});
  cutter.finish();
  EXPECT_EQ(closed[0]->profile.threads.size(), 3);
  EXPECT_EQ(closed[0]->profile.threads[samples_of(0)[2].thread].tid, 8);
}

}  // namespace
}  // namespace truestack
