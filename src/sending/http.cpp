#include "sending/http.h"

#include <dlfcn.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

// The numbers and functions of <curl/curl.h>, which are fixed by its ABI.
enum CurlOption : uint16_t {
  kNoProgress = 43,
  kNoSignal = 99,
  kTimeoutMs = 155,
  kAllowHttp09 = 285,
  kWriteData = 10001,
  kUrl = 10002,
  kErrorBuffer = 10010,
  kPostFields = 10015,
  kUserAgent = 10018,
  kHeaders = 10023,
  kClientCertificate = 10025,
  kHeaderData = 10029,
  kProgressData = 10057,
  kTrustedCertificates = 10065,
  kClientKey = 10087,
  kUser = 10173,
  kPassword = 10174,
  kWriteFunction = 20011,
  kHeaderFunction = 20079,
  kProgressFunction = 20219,
  kPostSize = 30120,
};
constexpr int kResponseCode = 0x200002;
constexpr long kInitialiseAll = 3;
constexpr size_t kErrorBytes = 256;

HttpFailure failure_of(int result) {
  switch (result) {
    case 1:  // CURLE_UNSUPPORTED_PROTOCOL
    case 3:  // CURLE_URL_MALFORMAT
      return HttpFailure::BadUrl;
    case 28:  // CURLE_OPERATION_TIMEDOUT
      return HttpFailure::Timeout;
    case 52:  // CURLE_GOT_NOTHING
    case 55:  // CURLE_SEND_ERROR
    case 56:  // CURLE_RECV_ERROR
    case 92:  // CURLE_HTTP2_STREAM
      return HttpFailure::HungUp;
    case 58:  // CURLE_SSL_CERTPROBLEM
      return HttpFailure::BadClientCertificate;
    case 60:  // CURLE_PEER_FAILED_VERIFICATION
    case 77:  // CURLE_SSL_CACERT_BADFILE
      return HttpFailure::UntrustedServer;
    default:
      return HttpFailure::Other;
  }
}

// The last is the wheel's own, from cmake/spare_curl.cmake.
constexpr std::array kLibraries{"libcurl.so.4", "libcurl-gnutls.so.4",
                                "$ORIGIN/lib/libtruestack_curl.so"};

constexpr size_t kMostBodyBytes = 64 * 1024;
constexpr int64_t kLongestRetryAfterSeconds = 24 * 3600;

struct Curl {
  int (*global_init)(long) = nullptr;
  void* (*easy_init)() = nullptr;
  void (*easy_cleanup)(void*) = nullptr;
  int (*easy_setopt)(void*, int, ...) = nullptr;
  int (*easy_getinfo)(void*, int, ...) = nullptr;
  int (*easy_perform)(void*) = nullptr;
  const char* (*easy_strerror)(int) = nullptr;
  void* (*slist_append)(void*, const char*) = nullptr;
  void (*slist_free_all)(void*) = nullptr;
  time_t (*getdate)(const char*, const time_t*) = nullptr;

  Curl() {
    void* library = nullptr;
    for (const char* name : kLibraries) {
      if (library == nullptr) library = dlopen(name, RTLD_LAZY);
    }
    const auto find = [&]<typename Function>(Function& function, const char* name) {
      if (library != nullptr) function = reinterpret_cast<Function>(dlsym(library, name));
      if (function != nullptr) return;
      throw Error(
          "--otlp needs libcurl.so.4, which was not found. Install libcurl4 (Debian, Ubuntu) or "
          "libcurl (Fedora).");
    };
    find(global_init, "curl_global_init");
    find(easy_init, "curl_easy_init");
    find(easy_cleanup, "curl_easy_cleanup");
    find(easy_setopt, "curl_easy_setopt");
    find(easy_getinfo, "curl_easy_getinfo");
    find(easy_perform, "curl_easy_perform");
    find(easy_strerror, "curl_easy_strerror");
    find(slist_append, "curl_slist_append");
    find(slist_free_all, "curl_slist_free_all");
    find(getdate, "curl_getdate");
    if (global_init(kInitialiseAll) != 0) throw Error("cannot start libcurl.");
  }
};

const Curl& curl() {
  static const Curl library;
  return library;
}

size_t take_body(char* bytes, size_t /*one*/, size_t size, void* data) {
  HttpResponse& response = *static_cast<HttpResponse*>(data);
  response.body.append(bytes, std::min(size, kMostBodyBytes - response.body.size()));
  return response.has_headers ? size : 0;  // another protocol may never end its answer
}

// Seconds, or a date.
std::optional<int64_t> parse_retry_after(const std::string& text) {
  int64_t seconds = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (error != std::errc{} || rest != text.data() + text.size()) {
    const time_t date = curl().getdate(text.c_str(), nullptr);
    if (date < 0) return std::nullopt;
    seconds = date - std::time(nullptr);
  }
  return std::clamp<int64_t>(seconds, 0, kLongestRetryAfterSeconds) * kSecond;
}

size_t take_header(char* bytes, size_t /*one*/, size_t size, void* data) {
  HttpResponse& response = *static_cast<HttpResponse*>(data);
  response.has_headers = true;
  std::string_view line(bytes, size);
  const std::string name(take_until(line, ':'));
  const std::string value(trim(line.substr(0, line.find_first_of("\r\n"))));
  if (strcasecmp(name.c_str(), "retry-after") == 0)
    response.retry_after_ns = parse_retry_after(value);
  if (strcasecmp(name.c_str(), "content-type") == 0) response.content_type = value;
  return size;
}

int note_progress(void* should_give_up, int64_t, int64_t, int64_t, int64_t) {
  return (*static_cast<std::function<bool()>*>(should_give_up))() ? 1 : 0;
}

}  // namespace

HttpClient::HttpClient(const HttpEndpoint& endpoint)
    : headers_(nullptr, curl().slist_free_all), handle_(curl().easy_init(), curl().easy_cleanup) {
  if (!handle_) throw Error("cannot start libcurl.");
  const auto set = [&](int option, auto value) {
    curl().easy_setopt(handle_.get(), option, value);
  };
  // Without the empty header, libcurl asks before it sends a large body, and waits for a second.
  headers_.reset(curl().slist_append(nullptr, "Expect:"));
  for (const std::string& header : endpoint.headers)
    curl().slist_append(headers_.get(), header.c_str());
  set(kHeaders, headers_.get());
  set(kUrl, endpoint.url.c_str());
  if (!endpoint.user.empty() || !endpoint.password.empty()) {
    set(kUser, endpoint.user.c_str());
    set(kPassword, endpoint.password.c_str());
  }
  // HTTP/0.9 has no headers, so this shows us what a server of another protocol says.
  set(kAllowHttp09, 1L);
  set(kUserAgent, "truestack/" TRUESTACK_VERSION);
  set(kTimeoutMs, static_cast<long>(endpoint.timeout_ns / kMillisecond));
  set(kNoSignal, 1L);
  set(kWriteFunction, take_body);
  set(kHeaderFunction, take_header);
  set(kProgressFunction, note_progress);
  if (!endpoint.trusted_certificates.empty())
    set(kTrustedCertificates, endpoint.trusted_certificates.c_str());
  if (!endpoint.client_certificate.empty())
    set(kClientCertificate, endpoint.client_certificate.c_str());
  if (!endpoint.client_key.empty()) set(kClientKey, endpoint.client_key.c_str());
}

HttpResponse HttpClient::post(std::string_view body, std::function<bool()> should_give_up) {
  const auto set = [&](int option, auto value) {
    curl().easy_setopt(handle_.get(), option, value);
  };
  HttpResponse response;
  std::array<char, kErrorBytes> failure{};
  set(kPostSize, static_cast<int64_t>(body.size()));
  set(kPostFields, body.begin());
  set(kWriteData, &response);
  set(kHeaderData, &response);
  set(kProgressData, &should_give_up);
  set(kNoProgress, 0L);
  set(kErrorBuffer, failure.data());
  const int result = curl().easy_perform(handle_.get());
  // Closing the connection later must find nothing of this call.
  set(kErrorBuffer, nullptr);
  set(kNoProgress, 1L);
  if (!response.has_headers && !response.body.empty()) {
    response.failure = HttpFailure::NotHttp;
    response.failure_text = "the answer is not HTTP";
  } else if (result == 0) {
    long status = 0;
    curl().easy_getinfo(handle_.get(), kResponseCode, &status);
    response.status = static_cast<int>(status);
  } else {
    response.failure_text = failure[0] != '\0' ? failure.data() : curl().easy_strerror(result);
    response.failure = failure_of(result);
  }
  return response;
}

}  // namespace truestack
