#pragma once

// Sends export requests in order, from a thread of its own, and retries as OTLP/HTTP prescribes.
// The queue is bounded: when it is full, the oldest request is dropped.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

#include "sending/otlp_settings.h"

namespace truestack {

class OtlpSender {
 public:
  struct Totals {
    uint64_t sent = 0;  // periods, whole or in part
    uint64_t dropped = 0;
    uint64_t dropped_samples = 0;
    uint64_t rejected_profiles = 0;  // in periods that count as sent
  };

  // `warn` is called from any thread. Throws Error.
  OtlpSender(OtlpSettings settings, std::function<void(std::string_view)> warn);
  OtlpSender(const OtlpSender&) = delete;
  OtlpSender& operator=(const OtlpSender&) = delete;
  ~OtlpSender() { finish(); }

  const OtlpSettings& settings() const { return settings_; }

  // Never waits for the backend. `period` names it in warnings.
  void send(std::string_view message, std::string period, uint64_t samples);

  // Goes on trying for one timeout at most, and drops what is left.
  Totals finish();

 private:
  struct Request {
    std::string body;
    std::string period;
    uint64_t samples = 0;
  };

  void work();
  std::optional<Request> take();
  void attempt(Request request);
  void note_success(const Request& request, const HttpResponse& response);
  void retry_later(Request request, const HttpResponse& response);
  void drop_overflow();
  void drop(const Request& request, std::string_view reason);

  OtlpSettings settings_;
  std::function<void(std::string_view)> warn_;
  HttpClient client_;
  std::atomic<int64_t> deadline_ns_ = INT64_MAX;

  // Only the sending thread's.
  std::minstd_rand random_;
  int64_t backoff_ns_ = 0;  // 0 while the backend is well
  int64_t next_attempt_ns_ = 0;
  std::string last_failure_;
  std::string last_advice_;

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::deque<Request> queue_;
  Totals totals_;
  std::thread thread_;  // started by the first request, when the target has been launched
};

}  // namespace truestack
