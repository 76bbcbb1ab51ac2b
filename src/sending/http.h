#pragma once

// HTTP(S) through libcurl, which is loaded on first use, so that other commands start no slower.
// The machine's own goes before the wheel's, so that TLS follows its certificates and updates.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct curl_slist;  // NOLINT(readability-identifier-naming): libcurl's name

namespace truestack {

struct HttpEndpoint {
  std::string url;  // without user and password, which libcurl's messages could then quote
  std::string user;
  std::string password;
  std::vector<std::string> headers;  // "Name: value"
  int64_t timeout_ns = 0;            // 0 for none
  // Paths of PEM files, each empty if not used.
  std::string trusted_certificates;
  std::string client_certificate;
  std::string client_key;
};

// Why no answer came.
enum class HttpFailure : uint8_t {
  Other,
  Timeout,
  HungUp,
  BadUrl,
  NotHttp,  // the body has the first bytes of what came instead
  UntrustedServer,
  BadClientCertificate
};

struct HttpResponse {
  int status = 0;  // 0 if no whole answer came
  std::string body;
  int64_t retry_after_ns = 0;  // 0 if the server names no time
  std::string content_type;
  bool has_headers = false;
  HttpFailure failure = HttpFailure::Other;
  std::string failure_text;  // libcurl's, which may quote a proxy's password
};

// Keeps its connection between requests. For one thread at a time.
class HttpClient {
 public:
  // Throws Error if there is no libcurl.
  explicit HttpClient(const HttpEndpoint& endpoint);

  // `should_give_up` is asked about once a second.
  HttpResponse post(std::string_view body, std::function<bool()> should_give_up);

 private:
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace truestack
