#pragma once

// Sends periods in order, from a thread of its own, and retries as OTLP/HTTP prescribes. A period
// is one or more export requests. The queue is bounded: when it is full, the oldest period is
// dropped.

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <thread>

#include "formats/otlp/parts.h"
#include "sending/otlp_answer.h"
#include "sending/otlp_settings.h"

namespace truestack {

class OtlpSender {
 public:
  struct Totals {
    uint64_t sent = 0;  // periods
    uint64_t sent_samples = 0;
    uint64_t incomplete = 0;
    uint64_t missing_samples = 0;
    uint64_t dropped = 0;
    uint64_t dropped_samples = 0;
    uint64_t rejected_profiles = 0;  // in requests that count as sent
  };

  // `warn` is called from any thread. Throws Error.
  OtlpSender(OtlpSettings settings, std::function<void(std::string_view)> warn);
  OtlpSender(const OtlpSender&) = delete;
  OtlpSender& operator=(const OtlpSender&) = delete;
  ~OtlpSender() { finish(); }

  const OtlpSettings& settings() const { return settings_; }

  // Never waits for the backend. `name` is for warnings.
  void send(std::string_view message, std::string name);

  // Goes on trying for one timeout at most, and drops what is left.
  Totals finish();

 private:
  struct Period {
    std::string name;
    std::deque<OtlpPart> unsent;  // compressed, if the settings say so
    uint64_t samples = 0;
    uint64_t sent_samples = 0;
    bool has_arrived = false;  // at least in part
    std::string refusal;       // the last reason for which a part was dropped
    int indivisible_parts = 0;
  };

  OtlpPart pack(OtlpPart part) const;
  void work();
  std::optional<Period> take();
  void attempt(Period& period);
  bool halve(const OtlpPart& part, Period& period) const;
  void note_success(const OtlpPart& part, Period& period, const OtlpAnswer& answer);
  void back_off(const HttpResponse& response, const OtlpAnswer& answer);
  void drop_overflow();
  void conclude(const Period& period, std::string_view failure);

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
  std::deque<Period> queue_;
  Totals totals_;
  std::thread thread_;  // started by the first request, when the target has been launched
};

}  // namespace truestack
