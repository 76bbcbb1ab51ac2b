#include "sending/otlp_sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/io/compression.h"
#include "os/self/clock.h"
#include "os/self/quiet_thread.h"

namespace truestack {
namespace {

constexpr size_t kMostQueued = 60;
constexpr size_t kMostQueuedBytes = 32'000'000;
constexpr int64_t kFirstBackoffNs = 500 * kMillisecond;
constexpr int64_t kLongestBackoffNs = 30 * kSecond;
constexpr int64_t kLongestFinishNs = 10 * kSecond;
// A backend that refuses everything as too large must not get a request for each sample.
constexpr int kMostIndivisibleParts = 8;

}  // namespace

OtlpSender::OtlpSender(OtlpSettings settings, std::function<void(std::string_view)> warn)
    : settings_(std::move(settings)),
      warn_(std::move(warn)),
      client_(settings_.endpoint),
      random_(static_cast<uint32_t>(now_ns())) {}

OtlpPart OtlpSender::pack(OtlpPart part) const {
  if (!settings_.compresses) return part;
  OtlpPart packed{.samples = part.samples};
  const auto gzip = make_gzip_compressor([&](std::string_view block) { packed.message += block; });
  gzip->write(part.message);
  gzip->finish();
  return packed;
}

void OtlpSender::send(std::string_view message, std::string name) {
  Period period{.name = std::move(name)};
  for (OtlpPart& part : split_otlp(message)) {
    period.samples += part.samples;
    period.unsent.push_back(pack(std::move(part)));
  }
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(period));
  }
  drop_overflow();
  if (!thread_.joinable()) thread_ = start_quiet_thread([this] { work(); });
  has_news_.notify_one();
}

OtlpSender::Totals OtlpSender::finish() {
  if (!thread_.joinable()) return totals_;
  const int64_t timeout_ns = settings_.endpoint.timeout_ns;
  {
    const std::scoped_lock lock(mutex_);
    deadline_ns_ = now_ns() + (timeout_ns == 0 ? kLongestFinishNs : timeout_ns);
  }
  has_news_.notify_one();
  thread_.join();
  for (const Period& period : std::exchange(queue_, {})) {
    conclude(period, fmt::format("the recording ended before it could be sent{}{}",
                                 last_failure_.empty() ? "" : ": ", last_failure_));
  }
  return totals_;
}

void OtlpSender::work() {
  while (std::optional<Period> period = take()) {
    attempt(*period);
    if (period->unsent.empty()) {
      conclude(*period, period->refusal);
      continue;
    }
    {
      const std::scoped_lock lock(mutex_);
      queue_.push_front(std::move(*period));
    }
    drop_overflow();
  }
}

// Waits until a request is due. Nothing once no more can be sent before the end.
std::optional<OtlpSender::Period> OtlpSender::take() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_news_.wait(lock, [&] { return !queue_.empty() || deadline_ns_ != INT64_MAX; });
    const int64_t now = now_ns();
    if (queue_.empty() || std::max(now, next_attempt_ns_) >= deadline_ns_) return std::nullopt;
    if (now >= next_attempt_ns_) break;
    has_news_.wait_for(lock, std::chrono::nanoseconds(next_attempt_ns_ - now));
  }
  Period period = std::move(queue_.front());
  queue_.pop_front();
  return period;
}

// Posts the period's next part.
void OtlpSender::attempt(Period& period) {
  HttpResponse response =
      client_.post(period.unsent.front().message, [&] { return now_ns() >= deadline_ns_; });
  if (response.status == 0 && response.failure == HttpFailure::Other && now_ns() >= deadline_ns_) {
    response.failure = HttpFailure::Timeout;
    response.failure_text = "no answer came in time";
  }
  const OtlpAnswer answer = understand(response, settings_);
  if (answer.verdict == OtlpAnswer::Verdict::TryAgain) {
    back_off(response, answer);
    return;
  }
  const OtlpPart part = std::move(period.unsent.front());
  period.unsent.pop_front();
  if (answer.verdict == OtlpAnswer::Verdict::Taken)
    note_success(part, period, answer);
  else if (answer.verdict != OtlpAnswer::Verdict::TooLarge || !halve(part, period))
    period.refusal = answer.words;
  backoff_ns_ = 0;
  last_failure_.clear();
}

// Puts the halves first in line, if there are any.
bool OtlpSender::halve(const OtlpPart& part, Period& period) const {
  if (period.indivisible_parts >= kMostIndivisibleParts) return false;
  Input unpacked = Input::from_bytes(part.message);
  std::vector<OtlpPart> halves = halve_otlp(unpacked.take_rest());
  for (size_t i = halves.size(); i-- > 0;) period.unsent.push_front(pack(std::move(halves[i])));
  if (halves.empty()) ++period.indivisible_parts;
  return !halves.empty();
}

void OtlpSender::note_success(const OtlpPart& part, Period& period, const OtlpAnswer& answer) {
  if (backoff_ns_ != 0) warn_(fmt::format("{} takes profiles again.", settings_.shown_url));
  const std::string& text = answer.words;
  if (answer.rejected_profiles != 0) {
    warn_(fmt::format("{} rejected {} of the period from {}{}.", settings_.shown_url,
                      format_count(answer.rejected_profiles, "profile", "profiles"), period.name,
                      text));
  } else if (!text.empty() && std::exchange(last_advice_, text) != text) {
    warn_(fmt::format("{} took the profiles, with a warning{}.", settings_.shown_url, text));
  }
  period.has_arrived = true;
  period.sent_samples += part.samples;
  const std::scoped_lock lock(mutex_);
  totals_.rejected_profiles += answer.rejected_profiles;
}

void OtlpSender::back_off(const HttpResponse& response, const OtlpAnswer& answer) {
  last_failure_ = answer.words;
  if (backoff_ns_ == 0 && now_ns() < deadline_ns_) {
    warn_(fmt::format("cannot send to {}: {}. Recording goes on, and sending will be tried again.",
                      settings_.shown_url, last_failure_));
  }
  backoff_ns_ = std::clamp(2 * backoff_ns_, kFirstBackoffNs, kLongestBackoffNs);
  // At random, so that a fleet doesn't come back all at once.
  const int64_t pause_ns = std::uniform_int_distribution(backoff_ns_ / 2, backoff_ns_)(random_);
  next_attempt_ns_ = now_ns() + (response.retry_after_ns > 0 ? response.retry_after_ns : pause_ns);
}

void OtlpSender::drop_overflow() {
  for (;;) {
    std::unique_lock lock(mutex_);
    size_t bytes = 0;
    for (const Period& period : queue_) {
      for (const OtlpPart& part : period.unsent) bytes += part.message.size();
    }
    if (queue_.size() <= (bytes > kMostQueuedBytes ? 1 : kMostQueued)) return;
    const Period oldest = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    conclude(oldest, "the queue is full");
  }
}

// `failure` is empty if all of the period was sent.
void OtlpSender::conclude(const Period& period, std::string_view failure) {
  const uint64_t missing = period.samples - period.sent_samples;
  if (!failure.empty()) {
    warn_(fmt::format("{}the period from {} ({}) was not sent to {}: {}.",
                      period.has_arrived ? "a part of " : "", period.name,
                      format_count(missing, "sample", "samples"), settings_.shown_url, failure));
  }
  const std::scoped_lock lock(mutex_);
  if (failure.empty()) {
    ++totals_.sent;
    totals_.sent_samples += period.samples;
  } else if (period.has_arrived) {
    ++totals_.incomplete;
    totals_.missing_samples += missing;
  } else {
    ++totals_.dropped;
    totals_.dropped_samples += missing;
  }
}

}  // namespace truestack
