#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "base/error.h"
#include "base/quantity.h"
#include "formats/otlp/parts.h"
#include "formats/support.h"
#include "sending/otlp_answer.h"

namespace truestack {
namespace {

// By what follows OTEL_EXPORTER_OTLP_.
using Variables = std::map<std::string, std::string>;

OtlpSettings settings_of(const std::string& url, const Variables& variables = {}) {
  return read_otlp_settings(url, [&](const char* name) -> const char* {
    for (const auto& [suffix, value] : variables) {
      if ("OTEL_EXPORTER_OTLP_" + suffix == name) return value.c_str();
    }
    return nullptr;
  });
}

TEST(OtlpSettings, ResolveTheUrlAsSpecified) {
  const auto url_of = [](const std::string& url, const Variables& variables = {}) {
    return settings_of(url, variables).endpoint.url;
  };
  const Variables::value_type all{"ENDPOINT", "http://a.invalid/base/"};
  const Variables::value_type own{"PROFILES_ENDPOINT", "http://b.invalid"};
  EXPECT_EQ(url_of("env"), "http://localhost:4318/v1development/profiles");
  EXPECT_EQ(url_of("env", {all}), "http://a.invalid/base/v1development/profiles");
  EXPECT_EQ(url_of("env", {all, own}), "http://b.invalid");
  EXPECT_EQ(url_of("https://c.invalid:1/", {own}), "https://c.invalid:1/v1development/profiles");
  EXPECT_EQ(url_of("http://c.invalid/own?key=1"), "http://c.invalid/own?key=1");
  EXPECT_EQ(url_of("http://[::1]:1/own"), "http://[::1]:1/own");
}

TEST(OtlpSettings, APasswordMayHoldAnyCharacter) {
  for (const std::string password : {"a/b", "a@b", "a#b", "a?b", "a:b c", "a/b#c?d", "a@@b"}) {
    const OtlpSettings settings = settings_of("http://me:" + password + "@c.invalid/own?key=1");
    EXPECT_EQ(settings.endpoint.password, password);
    EXPECT_EQ(settings.endpoint.url, "http://c.invalid/own?key=1");
    EXPECT_EQ(settings.shown_url, "http://c.invalid/own");
  }
  EXPECT_EQ(settings_of("http://me:12%2Fb%40@c.invalid").endpoint.password, "12/b@");
}

TEST(OtlpSettings, RefuseAnUnclearUrlWithoutShowingIt) {
  for (const char* url :
       {"", "me:word@c.invalid:4318", "http://", "grpc://c.invalid", "http://me:12/word@c.invalid",
        "http://me:a@word/b@c.invalid", "http://me:12/word@c.invalid:x", "http://me:word"}) {
    try {
      settings_of(url);
      ADD_FAILURE() << url;
    } catch (const Error& error) {
      EXPECT_EQ(std::string(error.what()).find("me:"), std::string::npos);
    }
  }
}

TEST(OtlpSettings, AVariableThatCannotBeUsedIsNamedAndLeavesTheDefault) {
  const HttpEndpoint usual = settings_of("env").endpoint;
  for (const auto& [suffix, value] :
       std::vector<Variables::value_type>{{"PROTOCOL", "grpc"},
                                          {"ENDPOINT", "c.invalid:4317"},
                                          {"TIMEOUT", "10s"},
                                          {"TIMEOUT", "2.5"},
                                          {"TIMEOUT", "30"},
                                          {"TIMEOUT", "-1"},
                                          {"COMPRESSION", "deflate"},
                                          {"HEADERS", "no-value"},
                                          {"PROFILES_HEADERS", "a=b%0D%0Ac: d"},
                                          {"CERTIFICATE", "/no/such/file"}}) {
    const OtlpSettings settings = settings_of("env", {{suffix, value}});
    ASSERT_EQ(settings.warnings.size(), 1) << suffix;
    EXPECT_NE(settings.warnings[0].find("OTEL_EXPORTER_OTLP_" + suffix), std::string::npos);
    const HttpEndpoint& got = settings.endpoint;
    EXPECT_EQ(std::tie(got.url, got.headers, got.timeout_ns, got.trusted_certificates),
              std::tie(usual.url, usual.headers, usual.timeout_ns, usual.trusted_certificates));
  }
  EXPECT_EQ(settings_of("env", {{"TIMEOUT", "2000"}}).endpoint.timeout_ns, 2 * kSecond);
  EXPECT_EQ(settings_of("env", {{"PROFILES_TIMEOUT", "30"}}).endpoint.timeout_ns,
            30 * kMillisecond);
}

TEST(OtlpSettings, CredentialsGoOnlyWhereTheyWereSetFor) {
  struct Case {
    std::string url;
    std::string signal;  // of the credentials
    Variables endpoints;
    bool are_sent;
  };
  const std::string a = "https://a.invalid";
  const std::string b = "https://b.invalid";
  for (Case& c : std::vector<Case>{{"env", "", {{"ENDPOINT", a}}, true},
                                   {"https://A.invalid:443/x", "", {{"ENDPOINT", a}}, true},
                                   {a + ":4318", "", {{"ENDPOINT", a + ":4317"}}, true},
                                   {a, "", {{"TRACES_ENDPOINT", a + "/v1/traces"}}, true},
                                   {"env", "", {{"PROFILES_ENDPOINT", b}}, true},
                                   {"http://127.0.0.1:1", "", {}, true},
                                   {b, "PROFILES_", {{"ENDPOINT", a}}, true},
                                   {b, "", {}, false},
                                   {"http://127.0.0.1.b.invalid", "", {}, false},
                                   {b, "", {{"ENDPOINT", a}}, false},
                                   {a + ":8443", "", {{"ENDPOINT", a}}, false},
                                   {"http://a.invalid:443", "", {{"ENDPOINT", a}}, false},
                                   {"https://a.invalid@b.invalid", "", {{"ENDPOINT", a}}, false},
                                   {"env", "", {{"ENDPOINT", a}, {"PROFILES_ENDPOINT", b}}, false},
                                   {"env", "", {{"TRACES_ENDPOINT", a}}, false},
                                   {"env", "PROFILES_", {{"ENDPOINT", "a.invalid:4317"}}, false},
                                   {b, "PROFILES_", {{"PROFILES_ENDPOINT", a}}, false}}) {
    SCOPED_TRACE(c.url + " " + testing::PrintToString(c.endpoints));
    c.endpoints.insert({{c.signal + "HEADERS", "key=1"},
                        {c.signal + "CLIENT_CERTIFICATE", "/dev/null"},
                        {c.signal + "CLIENT_KEY", "/dev/null"}});
    const HttpEndpoint endpoint = settings_of(c.url, c.endpoints).endpoint;
    EXPECT_EQ(std::ranges::count(endpoint.headers, "key: 1") != 0, c.are_sent);
    EXPECT_EQ(!endpoint.client_certificate.empty(), c.are_sent);
    EXPECT_EQ(!endpoint.client_key.empty(), c.are_sent);
  }
}

TEST(Secrets, AreHiddenHoweverTheyAreQuoted) {
  Secrets secrets;
  for (const char* secret : {"a/b&c", "Bearer 0123456789abcdef", "7", "Basic bWU6c2VzYW1l"})
    secrets.add(secret);
  for (const char* quoted : {"a/b&c", "a%2Fb%26c", R"(a\/b\u0026c)", "a&#x2F;b&amp;c",
                             "bWU6YS9iJmM", "0123456789", "7", "sesame"})
    EXPECT_EQ(secrets.hide(fmt::format("limit 170: '{}'", quoted)), "limit 170: '***'");
}

TEST(OtlpAnswer, ALongReasonKeepsItsEnd) {
  const std::string body = "labels " + std::string(5000, 'x') + "\nexceeds the size limit\n";
  const OtlpAnswer answer = understand({.status = 500, .body = body}, {});
  EXPECT_EQ(answer.verdict, OtlpAnswer::Verdict::TooLarge);
  EXPECT_TRUE(answer.words.starts_with("HTTP 500 (labels x"));
  EXPECT_TRUE(answer.words.ends_with("x exceeds the size limit)"));
  EXPECT_LT(answer.words.size(), 700);
}

TEST(OtlpAnswer, AServerThatHangsUpMayBeForGrpc) {
  const OtlpAnswer answer = understand({.failure = HttpFailure::HungUp}, settings_of("env"));
  EXPECT_EQ(answer.verdict, OtlpAnswer::Verdict::TryAgain);
  EXPECT_NE(answer.words.find("OTEL_EXPORTER_OTLP_ENDPOINT: its port may be for gRPC"),
            std::string::npos);
}

struct OtlpParts : testing::Test {
  OtlpParts() {
    made.profile.info = {.measures = {{.period_ns = kMillisecond, .mode = Mode::Cpu}},
                         .start_unix_ns = 1'700'000'000 * kSecond,
                         .duration_ns = 1000 * kSecond,
                         .has_times = true};
  }

  FrameId frame(FrameKind kind, const std::string& name, const char* file) {
    Stacks& stacks = made.profile.stacks;
    return stacks.intern(
        Frame{stacks.intern(Function{kind, stacks.intern(name), stacks.intern(file)})});
  }

  void add(const std::string& name, uint64_t count = 1) {
    const StackId stack =
        made.profile.stacks.push(StackId::None, frame(FrameKind::Python, name, "app.py"));
    made.samples.push_back({.time_ns = std::ssize(made.samples) * kMillisecond,
                            .duration_ns = static_cast<int64_t>(count - 1) * kMillisecond,
                            .count = count,
                            .weight = static_cast<double>(count),
                            .stack = stack});
  }

  void expect_whole_and_within_limits(const std::vector<OtlpPart>& parts) const {
    std::map<std::string, double> sums;
    for (const OtlpPart& part : parts) {
      const Loaded back = load_bytes(part.message);
      EXPECT_LE(back.samples.size(), 16'000);
      EXPECT_LE(part.message.size(), 4U << 20U);
      double total = 0;
      for (const auto& [path, weight] : back.weights()) {
        sums[path] += weight;
        total += weight;
      }
      EXPECT_EQ(total, static_cast<double>(part.samples));
    }
    EXPECT_TRUE(sums == made.weights());
  }

  Loaded made;
};

TEST_F(OtlpParts, TooManyRowsAreSplit) {
  for (int i = 0; i < 16'001; ++i) add(fmt::format("f{}", i), 2);
  const std::vector<OtlpPart> parts = split_otlp(save_as("otlp", made));
  EXPECT_EQ(parts.size(), 2);
  expect_whole_and_within_limits(parts);
}

TEST_F(OtlpParts, EachHasOnlyItsOwnNamesAndTimes) {
  for (char c = 'a'; c < 'z'; ++c) add(std::string(200'000, c));
  add("hot", 600'000);
  expect_whole_and_within_limits(split_otlp(save_as("otlp", made)));
}

TEST_F(OtlpParts, HalvingEndsAtOneSample) {
  add("f", 3);
  const std::vector<OtlpPart> halves = halve_otlp(save_as("otlp", made));
  ASSERT_EQ(halves.size(), 2);
  expect_whole_and_within_limits(halves);
  EXPECT_TRUE(halve_otlp(halves[0].message).empty());
}

TEST_F(OtlpParts, KeepTheModeAndTheKindsOfFrames) {
  made.profile.info.measure().mode = Mode::GilWait;
  const std::vector frames{
      frame(FrameKind::Python, "f", "app.py"), frame(FrameKind::Native, "g", "/lib/libg.so"),
      frame(FrameKind::Jit, "h", "/tmp/perf-1.map"), frame(FrameKind::Kernel, "i", "[kernel]"),
      frame(FrameKind::Marker, "[no Python frame]", "")};
  for (const FrameId id : frames)
    made.samples.push_back({.stack = made.profile.stacks.push(StackId::None, id)});
  const Loaded back = load_bytes(split_otlp(save_as("otlp", made)).at(0).message);
  EXPECT_EQ(back.profile.info.mode(), Mode::GilWait);
  ASSERT_EQ(back.samples.size(), frames.size());
  const Stacks& read = back.profile.stacks;
  const Stacks& written = made.profile.stacks;
  for (size_t i = 0; i < frames.size(); ++i) {
    const Function& got = read[read[read[back.samples[i].stack].frame].function];
    const Function& wanted = written[written[frames[i]].function];
    EXPECT_EQ(got.kind, wanted.kind);
    EXPECT_EQ(read[got.file], written[wanted.file]);
  }
}

}  // namespace
}  // namespace truestack
