#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "formats/otlp/otlp.h"
#include "sending/http.h"

namespace truestack {

// In place of a URL: the one that the OTEL_* variables give, or else the default.
constexpr std::string_view kUrlFromEnvironment = "env";

struct OtlpSettings {
  HttpEndpoint endpoint;
  std::string shown_url;  // without a password or query
  bool compresses = true;
  bool is_disabled = false;
  ResourceAttributes attributes;
};

// Gives a variable's value, or null.
using Environment = std::function<const char*(const char*)>;

// As the OpenTelemetry specification defines its variables. Throws Error.
OtlpSettings read_otlp_settings(const std::string& url, const Environment& environment);

}  // namespace truestack
