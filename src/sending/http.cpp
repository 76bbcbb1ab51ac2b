#include "sending/http.h"

#include <dlfcn.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <ctime>

#include "base/error.h"
#include "base/quantity.h"

namespace truestack {
namespace {

// The numbers and functions of <curl/curl.h>, which are fixed by its ABI.
enum CurlOption : uint16_t {
  kNoProgress = 43,
  kNoSignal = 99,
  kTimeoutMs = 155,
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
  kWriteFunction = 20011,
  kHeaderFunction = 20079,
  kProgressFunction = 20219,
  kPostSize = 30120,
};
constexpr int kResponseCode = 0x200002;
constexpr long kInitialiseAll = 3;
constexpr size_t kErrorBytes = 256;
// An unknown protocol, a malformed URL, a bad client certificate, an untrusted server, a bad CA
// file.
constexpr std::array kLastingFailures{1, 3, 58, 60, 77};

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

size_t take_body(char* bytes, size_t /*one*/, size_t size, void* response) {
  std::string& body = static_cast<HttpResponse*>(response)->body;
  body.append(bytes, std::min(size, kMostBodyBytes - body.size()));
  return size;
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

size_t take_header(char* bytes, size_t /*one*/, size_t size, void* response) {
  const std::string name = "retry-after:";
  if (size > name.size() && strncasecmp(bytes, name.c_str(), name.size()) == 0) {
    std::string value(bytes + name.size(), size - name.size());
    value.erase(0, value.find_first_not_of(" \t"));
    value.erase(value.find_last_not_of(" \t\r\n") + 1);
    static_cast<HttpResponse*>(response)->retry_after_ns = parse_retry_after(value);
  }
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
  if (result == 0) {
    long status = 0;
    curl().easy_getinfo(handle_.get(), kResponseCode, &status);
    response.status = static_cast<int>(status);
  } else {
    response.failure = failure[0] != '\0' ? failure.data() : curl().easy_strerror(result);
    response.is_lasting = std::ranges::count(kLastingFailures, result) != 0;
  }
  return response;
}

}  // namespace truestack
