#include "sending/otlp_settings.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

constexpr std::string_view kPath = "v1development/profiles";
constexpr std::string_view kDefaultUrl = "http://localhost:4318";
constexpr int64_t kDefaultTimeoutNs = 10 * kSecond;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

bool has_control(std::string_view text) {
  return std::ranges::any_of(text, [](char c) { return static_cast<uint8_t>(c) < ' '; });
}

// An empty one counts as unset.
struct Variable {
  std::string name;
  std::string value;

  [[noreturn]] void refuse(std::string_view remedy) const {
    throw Error(fmt::format("{} is '{}'. {}", name, value, remedy));
  }
};

Variable variable(const Environment& environment, const std::string& name) {
  const char* value = environment(name.c_str());
  return {name, std::string(trimmed(value == nullptr ? "" : value))};
}

// The one for profiles goes before the one for all signals.
Variable exporter_variable(const Environment& environment, const std::string& suffix) {
  Variable own = variable(environment, "OTEL_EXPORTER_OTLP_PROFILES_" + suffix);
  return own.value.empty() ? variable(environment, "OTEL_EXPORTER_OTLP_" + suffix) : own;
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (uint8_t escaped = 0;
        byte == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 1] + 2, escaped, 16).ptr == &text[i + 1] + 2) {
      byte = escaped;
      i += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

// The value is never shown, since it may hold a token.
std::map<std::string, std::string> parse_pairs(const Variable& list) {
  std::map<std::string, std::string> pairs;
  for (const std::string_view field : split_fields(list.value, ',')) {
    const std::string_view pair = trimmed(field);
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw Error(fmt::format(
          "{} must be a list like key=value,key=value. Write a comma in a value as %2C.",
          list.name));
    }
    pairs[percent_decoded(trimmed(pair.substr(0, equals)))] =
        percent_decoded(trimmed(pair.substr(equals + 1)));
  }
  return pairs;
}

std::vector<std::string> parse_headers(const Variable& list) {
  std::vector<std::string> headers;
  for (const auto& [name, value] : parse_pairs(list)) {
    if (has_control(name) || has_control(value) || name.find_first_of(": ") != std::string::npos) {
      throw Error(
          fmt::format("{} has a character that an HTTP header can't hold. Write it as "
                      "name=value,name=value, on one line.",
                      list.name));
    }
    headers.push_back(fmt::format("{}: {}", name, value));
  }
  return headers;
}

enum class AddPath : uint8_t { Never, IfNone, Always };

void set_url(OtlpSettings& settings, const Variable& given, AddPath adding) {
  const std::string& url = given.value;
  const std::string lowered = lower_case(url);
  const size_t host = url.find("://") + 3;
  const size_t path = std::min(url.find_first_of("/?#", host), url.size());
  const size_t query = std::min(url.find_first_of("?#", host), url.size());
  if ((!lowered.starts_with("http://") && !lowered.starts_with("https://")) || path == host ||
      has_control(url) || url.find(' ') != std::string::npos) {
    throw Error(fmt::format("{} is not an HTTP or HTTPS URL. Write one as http://collector:4318.",
                            given.name));
  }
  std::string base = url.substr(0, query);
  if (adding == AddPath::Always || (adding == AddPath::IfNone && query - path <= 1))
    base += fmt::format("{}{}", base.ends_with('/') ? "" : "/", kPath);
  settings.endpoint.url = base + url.substr(query);
  if (const size_t user_end = base.rfind('@', path); user_end != std::string::npos)
    base.erase(host, user_end + 1 - host);
  settings.shown_url = base;
}

void choose_url(OtlpSettings& settings, const std::string& url, const Environment& environment) {
  // The protocol that is set beside an explicit URL is meant for the profiled program.
  if (url != kUrlFromEnvironment) {
    set_url(settings, {"--otlp", url}, AddPath::IfNone);
    return;
  }
  const Variable protocol = exporter_variable(environment, "PROTOCOL");
  if (!protocol.value.empty() && lower_case(protocol.value) != "http/protobuf") {
    protocol.refuse(
        "truestack sends only http/protobuf: give --otlp the URL of the backend's HTTP port, "
        "usually 4318.");
  }
  Variable endpoint = exporter_variable(environment, "ENDPOINT");
  if (endpoint.value.empty()) endpoint.value = kDefaultUrl;
  set_url(settings, endpoint,
          endpoint.name == "OTEL_EXPORTER_OTLP_ENDPOINT" ? AddPath::Always : AddPath::Never);
}

int64_t parse_timeout(const Variable& timeout) {
  if (timeout.value.empty()) return kDefaultTimeoutNs;
  const int32_t milliseconds = parse_integer<int32_t>(timeout.value).value_or(-1);
  if (milliseconds < 0) timeout.refuse("Give it in milliseconds, as 10000.");
  return milliseconds * kMillisecond;
}

std::string readable_path(const Variable& path) {
  if (!path.value.empty() && access(path.value.c_str(), R_OK) != 0)
    path.refuse(fmt::format("{}: name a PEM file that can be read.", describe_errno(errno)));
  return path.value;
}

ResourceAttributes read_attributes(const Environment& environment) {
  ResourceAttributes attributes = parse_pairs(variable(environment, "OTEL_RESOURCE_ATTRIBUTES"));
  if (Variable service = variable(environment, "OTEL_SERVICE_NAME"); !service.value.empty())
    attributes["service.name"] = std::move(service.value);
  utsname system{};
  uname(&system);
  const std::string_view machine = system.machine;
  attributes.insert({{"host.name", system.nodename},
                     {"host.arch", machine == "aarch64" ? "arm64" : "amd64"},
                     {"os.type", "linux"}});
  return attributes;
}

}  // namespace

OtlpSettings read_otlp_settings(const std::string& url, const Environment& environment) {
  OtlpSettings settings;
  const auto setting = [&](const char* suffix) { return exporter_variable(environment, suffix); };
  settings.is_disabled = lower_case(variable(environment, "OTEL_SDK_DISABLED").value) == "true";
  if (settings.is_disabled) return settings;
  choose_url(settings, url, environment);
  settings.attributes = read_attributes(environment);

  const Variable compression = setting("COMPRESSION");
  const std::string method = lower_case(compression.value);
  if (!method.empty() && method != "gzip" && method != "none")
    compression.refuse("Choose gzip or none.");
  settings.compresses = method != "none";

  HttpEndpoint& endpoint = settings.endpoint;
  endpoint.headers = parse_headers(setting("HEADERS"));
  endpoint.headers.emplace_back("Content-Type: application/x-protobuf");
  if (settings.compresses) endpoint.headers.emplace_back("Content-Encoding: gzip");
  endpoint.timeout_ns = parse_timeout(setting("TIMEOUT"));
  endpoint.trusted_certificates = readable_path(setting("CERTIFICATE"));
  endpoint.client_certificate = readable_path(setting("CLIENT_CERTIFICATE"));
  endpoint.client_key = readable_path(setting("CLIENT_KEY"));
  return settings;
}

}  // namespace truestack
