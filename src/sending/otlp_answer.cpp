#include "sending/otlp_answer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "formats/io/protobuf.h"

namespace truestack {
namespace {

using Verdict = OtlpAnswer::Verdict;

constexpr std::array kRetryableStatuses{429, 502, 503, 504};
// Pyroscope's two limits on a profile, and gRPC's on a message, which a Collector passes on. The
// status that they come with differs between versions.
constexpr std::array kTooLargeWords{"exceeds the size limit", "exceeds the samples count limit",
                                    "larger than max"};

// An ExportProfilesServiceResponse has a partial success in field 1. That has a count in field 1
// and, like the google.rpc.Status of a failure, a text in field 2.
using Message = ProtobufMessage<3>;
constexpr uint32_t kPartialSuccess = 1;
constexpr uint32_t kRejectedProfiles = 1;
constexpr uint32_t kText = 2;
constexpr size_t kMostShownBytes = 600;

// A proxy answers with anything.
Message parse_message(std::string_view bytes) {
  try {
    return Message(bytes);
  } catch (const Malformed&) {
    return {};
  }
}

// Text can pass for protobuf, but it doesn't start with the key of a Status's code or message.
std::string_view reason_in(std::string_view body) {
  if (body.starts_with('\x08') || body.starts_with('\x12')) return parse_message(body).bytes(kText);
  return body.find('\0') == std::string_view::npos ? body : "";
}

// On one line. Long text loses its middle, because Pyroscope gives its reason after all labels.
std::string quote(std::string_view text, const Secrets& secrets) {
  std::string line;
  for (const char c : secrets.hide(text)) {
    const bool is_blank = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    if (!is_blank || (!line.empty() && line.back() != ' ')) line += is_blank ? ' ' : c;
  }
  if (line.ends_with(' ')) line.pop_back();
  if (line.size() > kMostShownBytes)
    line.replace(kMostShownBytes / 2, line.size() - kMostShownBytes, " ... ");
  return line.empty() ? "" : fmt::format(" ({})", valid_utf8(line));
}

bool is_from_grpc(const HttpResponse& response) {
  // Without TLS, a gRPC server starts with HTTP/2's SETTINGS frame: 3 bytes of length, type 4, no
  // flags, and stream 0.
  constexpr std::string_view kSettings("\x04\0\0\0\0\0", 6);
  if (response.failure == HttpFailure::NotHttp) return response.body.find(kSettings) == 3;
  return response.content_type.starts_with("application/grpc") ||
         ((response.status == 415 || response.status == 505) &&
          response.body.find("gRPC") != std::string::npos);
}

bool says_too_large(int status, std::string_view reason) {
  const std::string lowered = lower_case(reason);
  const auto says = [&](const char* words) { return lowered.find(words) != std::string::npos; };
  return status == 413 || (status == 400 && says("too large") && !says("header")) ||
         std::ranges::any_of(kTooLargeWords, says);
}

OtlpAnswer without_status(const HttpResponse& response, const OtlpSettings& settings) {
  const SettingNames& names = settings.names;
  const auto answer = [&](Verdict verdict, std::string_view remedy) {
    return OtlpAnswer{verdict,
                      fmt::format("{}. {}", settings.secrets.hide(response.failure_text), remedy)};
  };
  const std::string check_url = "Check the URL in " + names.url;
  const std::string client = fmt::format("{} and {}", names.client_certificate, names.client_key);
  switch (response.failure) {
    case HttpFailure::Timeout:
      return answer(
          Verdict::TryAgain,
          fmt::format("If the backend is slow, raise {}, in milliseconds", names.timeout));
    case HttpFailure::UntrustedServer:
      return answer(Verdict::Refused, fmt::format("{}, and the certificates to trust in {}",
                                                  check_url, names.trusted_certificates));
    case HttpFailure::BadClientCertificate:
      return answer(Verdict::Refused, "Check the PEM files in " + client);
    case HttpFailure::BadUrl:
    case HttpFailure::NotHttp:
      return answer(Verdict::Refused, check_url);
    case HttpFailure::HungUp:
    case HttpFailure::Other:
      break;
  }
  // A TLS server refuses a client's certificate with an alert.
  if (response.failure_text.find(" alert ") != std::string::npos)
    return answer(Verdict::TryAgain, check_url + ", and " + client);
  // Over TLS, gRPC's C library only resets the stream.
  const bool may_be_grpc = response.failure == HttpFailure::HungUp || settings.port == kGrpcPort;
  return answer(
      Verdict::TryAgain,
      check_url + (may_be_grpc ? ": its port may be for gRPC, and HTTP's is usually 4318" : ""));
}

std::string remedy_for(int status, const OtlpSettings& settings) {
  if (status == 401 || status == 403) return ". Check the credentials in " + settings.names.headers;
  if (status == 404) {
    return fmt::format(". Check the path in {}, and that the backend takes profiles",
                       settings.names.url);
  }
  if (status == 415 && settings.compresses)
    return ". Try OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION=none";
  return "";
}

}  // namespace

OtlpAnswer understand(const HttpResponse& response, const OtlpSettings& settings) {
  if (is_from_grpc(response)) {
    return {
        Verdict::Refused,
        fmt::format("the port in {} is for gRPC, and truestack sends only HTTP. Give --otlp the "
                    "URL of the backend's HTTP port, usually 4318",
                    settings.names.url)};
  }
  const int status = response.status;
  if (status == 0) return without_status(response, settings);
  if (status / 100 == 2) {
    const Message partial = parse_message(parse_message(response.body).bytes(kPartialSuccess));
    const auto rejected = static_cast<int64_t>(partial.number(kRejectedProfiles));
    return {Verdict::Taken, quote(partial.bytes(kText), settings.secrets),
            static_cast<uint64_t>(std::max<int64_t>(rejected, 0))};
  }
  const std::string_view reason = reason_in(response.body);
  OtlpAnswer answer{Verdict::Refused,
                    fmt::format("HTTP {}{}{}", status, quote(reason, settings.secrets),
                                remedy_for(status, settings))};
  if (std::ranges::count(kRetryableStatuses, status) != 0) answer.verdict = Verdict::TryAgain;
  if (says_too_large(status, reason)) answer.verdict = Verdict::TooLarge;
  return answer;
}

}  // namespace truestack
