#include "sending/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/quantity.h"

namespace truestack {
namespace {

HttpFailure failure_of(CURLcode result) {
  switch (result) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
      return HttpFailure::BadUrl;
    case CURLE_OPERATION_TIMEDOUT:
      return HttpFailure::Timeout;
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2_STREAM:
      return HttpFailure::HungUp;
    case CURLE_SSL_CERTPROBLEM:
      return HttpFailure::BadClientCertificate;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return HttpFailure::UntrustedServer;
    default:
      return HttpFailure::Other;
  }
}

// The machine's own, since a copy of ours would get no security updates.
constexpr std::array kLibraries{"libcurl.so.4", "libcurl-gnutls.so.4"};

constexpr size_t kMostBodyBytes = 64 * 1024;
constexpr int64_t kLongestRetryAfterSeconds = 24 * 3600;

struct Curl {
  decltype(&curl_global_init) global_init = nullptr;
  decltype(&curl_easy_init) easy_init = nullptr;
  decltype(&curl_easy_cleanup) easy_cleanup = nullptr;
  decltype(&curl_easy_setopt) easy_setopt = nullptr;
  decltype(&curl_easy_getinfo) easy_getinfo = nullptr;
  decltype(&curl_easy_perform) easy_perform = nullptr;
  decltype(&curl_easy_strerror) easy_strerror = nullptr;
  decltype(&curl_slist_append) slist_append = nullptr;
  decltype(&curl_slist_free_all) slist_free_all = nullptr;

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
          "libcurl (Fedora, RHEL, Amazon Linux, Alpine).");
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
    if (global_init(CURL_GLOBAL_ALL) != CURLE_OK) throw Error("cannot start libcurl.");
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

size_t note_header(char* /*bytes*/, size_t /*one*/, size_t size, void* data) {
  static_cast<HttpResponse*>(data)->has_headers = true;
  return size;
}

int note_progress(void* should_give_up, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return (*static_cast<std::function<bool()>*>(should_give_up))() ? 1 : 0;
}

}  // namespace

HttpClient::HttpClient(const HttpEndpoint& endpoint)
    : headers_(nullptr, curl().slist_free_all), handle_(curl().easy_init(), curl().easy_cleanup) {
  if (!handle_) throw Error("cannot start libcurl.");
  const auto set = [&](CURLoption option, auto value) {
    curl().easy_setopt(handle_.get(), option, value);
  };
  // Without the empty header, libcurl asks before it sends a large body, and waits for a second.
  headers_.reset(curl().slist_append(nullptr, "Expect:"));
  for (const std::string& header : endpoint.headers)
    curl().slist_append(headers_.get(), header.c_str());
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_URL, endpoint.url.c_str());
  if (!endpoint.user.empty() || !endpoint.password.empty()) {
    set(CURLOPT_USERNAME, endpoint.user.c_str());
    set(CURLOPT_PASSWORD, endpoint.password.c_str());
  }
  // HTTP/0.9 has no headers, so this shows us what a server of another protocol says.
  set(CURLOPT_HTTP09_ALLOWED, 1L);
  set(CURLOPT_USERAGENT, "truestack/" TRUESTACK_VERSION);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(endpoint.timeout_ns / kMillisecond));
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_HEADERFUNCTION, note_header);
  set(CURLOPT_XFERINFOFUNCTION, note_progress);
  if (!endpoint.trusted_certificates.empty())
    set(CURLOPT_CAINFO, endpoint.trusted_certificates.c_str());
  if (!endpoint.client_certificate.empty())
    set(CURLOPT_SSLCERT, endpoint.client_certificate.c_str());
  if (!endpoint.client_key.empty()) set(CURLOPT_SSLKEY, endpoint.client_key.c_str());
}

HttpResponse HttpClient::post(std::string_view body, std::function<bool()> should_give_up) {
  const auto set = [&](CURLoption option, auto value) {
    curl().easy_setopt(handle_.get(), option, value);
  };
  HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> failure{};
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_POSTFIELDS, body.begin());
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_XFERINFODATA, &should_give_up);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_ERRORBUFFER, failure.data());
  const CURLcode result = curl().easy_perform(handle_.get());
  // Closing the connection later must find nothing of this call.
  set(CURLOPT_ERRORBUFFER, nullptr);
  set(CURLOPT_NOPROGRESS, 1L);
  const char* type = nullptr;
  curl().easy_getinfo(handle_.get(), CURLINFO_CONTENT_TYPE, &type);
  if (type != nullptr) response.content_type = type;
  curl_off_t seconds = 0;
  curl().easy_getinfo(handle_.get(), CURLINFO_RETRY_AFTER, &seconds);
  response.retry_after_ns = std::clamp<int64_t>(seconds, 0, kLongestRetryAfterSeconds) * kSecond;
  if (!response.has_headers && !response.body.empty()) {
    response.failure = HttpFailure::NotHttp;
    response.failure_text = "the answer is not HTTP";
  } else if (result == CURLE_OK) {
    long status = 0;
    curl().easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    response.status = static_cast<int>(status);
  } else {
    response.failure_text = failure[0] != '\0' ? failure.data() : curl().easy_strerror(result);
    response.failure = failure_of(result);
  }
  return response;
}

}  // namespace truestack
