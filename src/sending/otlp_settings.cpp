#include "sending/otlp_settings.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "sending/url.h"

namespace truestack {
namespace {

constexpr std::string_view kPath = "v1development/profiles";
constexpr std::string_view kDefaultUrl = "http://localhost:4318";
constexpr std::string_view kUrlRemedy =
    "Write it as http://collector:4318. In a password, path or query, write '@' as %40, '/' as "
    "%2F, '?' as %3F and '#' as %23";
constexpr int64_t kDefaultTimeoutNs = 10 * kSecond;
constexpr int32_t kShortestSharedTimeoutMs = 1000;
// They describe the body, so only we can give them.
constexpr std::array<std::string_view, 4> kOwnHeaders{"content-type", "content-encoding",
                                                      "content-length", "transfer-encoding"};

// What follows OTEL_EXPORTER_OTLP_ in a variable's name.
constexpr std::string_view kProfiles = "PROFILES_";
constexpr std::string_view kAllSignals;
constexpr std::array<std::string_view, 3> kOtherSignals{"TRACES_", "METRICS_", "LOGS_"};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// An empty one counts as unset. No warning shows a value, since any may hold a secret.
struct Variable {
  std::string name;
  std::string value;

  bool is_set() const { return !value.empty(); }
};

struct Pairs {
  std::map<std::string, std::string> values;
  bool has_bad_entry = false;
};

Pairs parse_pairs(std::string_view list) {
  Pairs pairs;
  for (const std::string_view field : split_fields(list, ',')) {
    const std::string_view pair = trimmed(field);
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      pairs.has_bad_entry = pairs.has_bad_entry || !pair.empty();
      continue;
    }
    pairs.values[percent_decoded(trimmed(pair.substr(0, equals)))] =
        percent_decoded(trimmed(pair.substr(equals + 1)));
  }
  return pairs;
}

void add_path(Url& url) {
  url.path += fmt::format("{}{}", url.path.ends_with('/') ? "" : "/", kPath);
}

class SettingsReader {
 public:
  explicit SettingsReader(const Environment& environment) : environment_(environment) {}

  OtlpSettings read(const std::string& url) {
    read_disabled();
    if (settings_.is_disabled) return settings_;
    if (url == kUrlFromEnvironment)
      read_url();
    else
      take_url(url);
    note_url();
    note_proxy_passwords();
    read_attributes();
    read_compression();
    read_timeout();
    read_headers();
    HttpEndpoint& endpoint = settings_.endpoint;
    SettingNames& names = settings_.names;
    read_path(setting("CERTIFICATE"), endpoint.trusted_certificates, names.trusted_certificates);
    read_path(credential("CLIENT_CERTIFICATE"), endpoint.client_certificate,
              names.client_certificate);
    read_path(credential("CLIENT_KEY"), endpoint.client_key, names.client_key);
    return settings_;
  }

 private:
  Variable variable(const std::string& name) const {
    const char* value = environment_(name.c_str());
    return {name, std::string(trimmed(value == nullptr ? "" : value))};
  }
  Variable exporter(std::string_view signal, std::string_view suffix) const {
    return variable(fmt::format("OTEL_EXPORTER_OTLP_{}{}", signal, suffix));
  }
  // The one for profiles goes before the one for all signals.
  Variable setting(std::string_view suffix) const {
    const Variable own = exporter(kProfiles, suffix);
    return own.is_set() ? own : exporter(kAllSignals, suffix);
  }

  void ignore(const Variable& given, std::string_view reason) {
    settings_.warnings.emplace_back(fmt::format("{} is ignored: {}.", given.name, reason));
  }

  void read_disabled() {
    const Variable disabled = variable("OTEL_SDK_DISABLED");
    settings_.is_disabled = lower_case(disabled.value) == "true";
    if (disabled.is_set() && !settings_.is_disabled && lower_case(disabled.value) != "false")
      ignore(disabled, "it is neither true nor false");
  }

  void take_url(const std::string& text) {
    const std::optional<Url> url = parse_url(text);
    if (!url) throw Error(fmt::format("--otlp is not a clear HTTP or HTTPS URL. {}.", kUrlRemedy));
    url_ = *url;
    if (url_.path.size() <= 1) add_path(url_);
    settings_.names.url = "--otlp";
  }

  // The protocol is checked only here: beside an explicit URL it is the profiled program's.
  void read_url() {
    const Variable protocol = setting("PROTOCOL");
    if (protocol.is_set() && lower_case(protocol.value) != "http/protobuf") {
      ignore(protocol,
             "truestack sends only http/protobuf. If the endpoint is a gRPC port, give --otlp the "
             "URL of the HTTP port, usually 4318");
    }
    const Variable endpoint = setting("ENDPOINT");
    settings_.names.url = endpoint.name;
    const std::optional<Url> url = parse_url(endpoint.value);
    url_ = url ? *url : *parse_url(kDefaultUrl);
    if (!url || !exporter(kProfiles, "ENDPOINT").is_set()) add_path(url_);
    is_url_a_fallback_ = !url && endpoint.is_set();
    if (is_url_a_fallback_) {
      ignore(endpoint, fmt::format("it is not a clear HTTP or HTTPS URL, so profiles go to {}. {}",
                                   kDefaultUrl, kUrlRemedy));
    }
  }

  void note_url() {
    settings_.shown_url = url_.shown();
    settings_.port = url_.port();
    settings_.endpoint.url = url_.shown() + url_.query;
    settings_.endpoint.user = url_.user;
    settings_.endpoint.password = url_.password;
    settings_.secrets.add(url_.user);  // some services take the token there
    settings_.secrets.add(url_.password);
    if (url_.query.empty()) return;
    for (std::string_view field : split_fields(std::string_view(url_.query).substr(1), '&')) {
      field.remove_prefix(field.find('=') + 1);
      settings_.secrets.add(field);
      settings_.secrets.add(percent_decoded(field));
    }
  }

  // libcurl quotes a proxy's URL if it can't parse it.
  void note_proxy_passwords() {
    for (const char* name :
         {"http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}) {
      const std::string proxy = variable(name).value;
      if (proxy.find('@') == std::string::npos) continue;
      const size_t scheme_end = proxy.find("://");
      std::string_view credentials = std::string_view(proxy).substr(0, proxy.rfind('@'));
      if (scheme_end < credentials.size()) credentials.remove_prefix(scheme_end + 3);
      settings_.secrets.add(take_until(credentials, ':'));
      settings_.secrets.add(credentials);
    }
  }

  // A backend's two standard ports, for gRPC and for HTTP, count as one.
  bool is_our_backend(const Variable& endpoint) const {
    const std::optional<Url> url = parse_url(endpoint.value);
    return url && url->scheme == url_.scheme && url->host == url_.host &&
           (url->port() == url_.port() || (url->port() == kGrpcPort && url_.port() == kHttpPort));
  }

  // Whether the variable for all signals was set for the backend that we send to.
  bool may_share(std::string_view suffix) const {
    if (const Variable all = exporter(kAllSignals, "ENDPOINT"); all.is_set())
      return is_our_backend(all);
    bool has_other_endpoint = false;
    for (const std::string_view signal : kOtherSignals) {
      const Variable endpoint = exporter(signal, "ENDPOINT");
      if (!endpoint.is_set() || exporter(signal, suffix).is_set()) continue;
      if (is_our_backend(endpoint)) return true;
      has_other_endpoint = true;
    }
    if (has_other_endpoint) return false;
    const Variable own = exporter(kProfiles, "ENDPOINT");
    return own.is_set() ? is_our_backend(own) : url_.is_loopback();  // the default is this machine
  }

  // As `setting`, but unset if it belongs to another backend.
  Variable credential(std::string_view suffix) {
    Variable given = setting(suffix);
    Variable own = exporter(kProfiles, suffix);
    const Variable endpoint = exporter(kProfiles, "ENDPOINT");
    if (!given.is_set()) return own;
    if (!is_url_a_fallback_ &&
        (own.is_set() ? !endpoint.is_set() || is_our_backend(endpoint) : may_share(suffix)))
      return given;
    ignore(given, fmt::format("it was not set for {}. What that needs goes in {}{}",
                              settings_.shown_url, own.name,
                              endpoint.is_set() && !is_our_backend(endpoint)
                                  ? fmt::format(", with {} unset", endpoint.name)
                                  : ""));
    return {own.name, ""};
  }

  void read_headers() {
    const Variable list = credential("HEADERS");
    settings_.names.headers = list.name;
    std::vector<std::string>& headers = settings_.endpoint.headers;
    Pairs pairs = parse_pairs(list.value);
    for (const auto& [name, value] : pairs.values) {
      if (has_control(name + value) || name.find_first_of(": ") != std::string::npos) {
        pairs.has_bad_entry = true;
      } else if (std::ranges::count(kOwnHeaders, lower_case(name)) == 0) {
        settings_.secrets.add(value);
        headers.push_back(fmt::format("{}: {}", name, value));
      }
    }
    if (pairs.has_bad_entry) {
      ignore({"a part of " + list.name, ""},
             "write it as name=value,name=value, on one line, with %2C for a comma in a value");
    }
    headers.emplace_back("Content-Type: application/x-protobuf");
    if (settings_.compresses) headers.emplace_back("Content-Encoding: gzip");
  }

  void read_path(const Variable& given, std::string& path, std::string& name) {
    name = given.name;
    if (!given.is_set() || access(given.value.c_str(), R_OK) == 0)
      path = given.value;
    else
      ignore(given, fmt::format("its file can't be read ({})", describe_errno(errno)));
  }

  void read_compression() {
    const Variable compression = setting("COMPRESSION");
    const std::string method = lower_case(compression.value);
    settings_.compresses = method != "none";
    if (compression.is_set() && method != "gzip" && method != "none")
      ignore(compression, "truestack knows only gzip and none, and takes gzip");
  }

  void read_timeout() {
    const Variable timeout = setting("TIMEOUT");
    const Variable own = exporter(kProfiles, "TIMEOUT");
    settings_.endpoint.timeout_ns = kDefaultTimeoutNs;
    settings_.names.timeout = own.name;
    if (!timeout.is_set()) return;
    const int32_t milliseconds = parse_integer<int32_t>(timeout.value).value_or(-1);
    if (milliseconds < 0) {
      ignore(timeout, "it is not a whole number of milliseconds, so a request gets 10 s");
    } else if (!own.is_set() && milliseconds > 0 && milliseconds < kShortestSharedTimeoutMs) {
      ignore(timeout, fmt::format("Python's SDK reads it as seconds and the specification as "
                                  "milliseconds, so a request gets 10 s. {} sets ours, in "
                                  "milliseconds",
                                  own.name));
    } else {
      settings_.endpoint.timeout_ns = milliseconds * kMillisecond;
      settings_.names.timeout = timeout.name;
    }
  }

  void read_attributes() {
    ResourceAttributes& attributes = settings_.attributes;
    const Variable list = variable("OTEL_RESOURCE_ATTRIBUTES");
    // The specification has the whole of it discarded.
    if (Pairs pairs = parse_pairs(list.value); pairs.has_bad_entry)
      ignore(list, "write it as key=value,key=value, with %2C for a comma in a value");
    else
      attributes = std::move(pairs.values);
    if (Variable service = variable("OTEL_SERVICE_NAME"); service.is_set())
      attributes["service.name"] = std::move(service.value);
    utsname system{};
    uname(&system);
    const std::string_view machine = system.machine;
    attributes.insert({{"host.name", system.nodename},
                       {"host.arch", machine == "aarch64" ? "arm64" : "amd64"},
                       {"os.type", "linux"}});
  }

  const Environment& environment_;
  OtlpSettings settings_;
  Url url_;
  bool is_url_a_fallback_ = false;
};

}  // namespace

OtlpSettings read_otlp_settings(const std::string& url, const Environment& environment) {
  return SettingsReader(environment).read(url);
}

}  // namespace truestack
