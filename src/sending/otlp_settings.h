#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/otlp/otlp.h"
#include "sending/http.h"
#include "sending/secrets.h"

namespace truestack {

// In place of a URL: the one that the OTEL_* variables give, or else the default.
constexpr std::string_view kUrlFromEnvironment = "env";

constexpr uint16_t kGrpcPort = 4317;
constexpr uint16_t kHttpPort = 4318;

// For remedies: the option or variable that gave each setting, or else the one to set.
struct SettingNames {
  std::string url;
  std::string headers;
  std::string timeout;
  std::string trusted_certificates;
  std::string client_certificate;
  std::string client_key;
};

struct OtlpSettings {
  HttpEndpoint endpoint;
  std::string shown_url;  // without a password or query
  uint16_t port = 0;
  bool compresses = true;
  bool is_disabled = false;
  ResourceAttributes attributes;
  SettingNames names;
  Secrets secrets;
  std::vector<std::string> warnings;
};

// Gives a variable's value, or null.
using Environment = std::function<const char*(const char*)>;

// As the OpenTelemetry specification defines its variables. They may be meant for the profiled
// program, so one that can't be used gives only a warning. Throws Error for a bad `url`.
OtlpSettings read_otlp_settings(const std::string& url, const Environment& environment);

}  // namespace truestack
