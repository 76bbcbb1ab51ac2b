#include "sending/otlp_sender.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "formats/compression.h"
#include "formats/protobuf.h"
#include "os/clock.h"
#include "os/quiet_thread.h"

namespace truestack {
namespace {

constexpr size_t kMostQueued = 60;
constexpr size_t kMostQueuedBytes = 32'000'000;
constexpr int64_t kFirstBackoffNs = 500 * kMillisecond;
constexpr int64_t kLongestBackoffNs = 30 * kSecond;
constexpr int64_t kLongestFinishNs = 10 * kSecond;
constexpr std::array kRetryableStatuses{429, 502, 503, 504};

// An ExportProfilesServiceResponse has a partial success in field 1. That has a count in field 1
// and, like the google.rpc.Status of a failure, a text in field 2.
using Answer = ProtobufMessage<3>;
constexpr uint32_t kPartialSuccess = 1;
constexpr uint32_t kRejectedProfiles = 1;
constexpr uint32_t kText = 2;
constexpr size_t kMostShownBytes = 200;

// A proxy answers with anything.
Answer parse_answer(std::string_view bytes) {
  try {
    return Answer(bytes);
  } catch (const Malformed&) {
    return {};
  }
}

std::string text_of(const Answer& answer) {
  const std::string_view text = answer.bytes(kText).substr(0, kMostShownBytes);
  return text.empty() ? "" : fmt::format(" ({})", text);
}

std::string describe_failure(const HttpResponse& response) {
  if (response.status == 0) return response.failure;
  return fmt::format("HTTP {}{}", response.status, text_of(parse_answer(response.body)));
}

std::string_view remedy_for(const HttpResponse& response) {
  if (response.status == 0) return ". Check the URL, and OTEL_EXPORTER_OTLP_CERTIFICATE";
  if (response.status == 401 || response.status == 403)
    return ". Give credentials in OTEL_EXPORTER_OTLP_HEADERS";
  if (response.status == 404) return ". Check the path, and that the backend takes profiles";
  return response.status == 413 ? ". Choose a shorter --every" : "";
}

}  // namespace

OtlpSender::OtlpSender(OtlpSettings settings, std::function<void(std::string_view)> warn)
    : settings_(std::move(settings)),
      warn_(std::move(warn)),
      client_(settings_.endpoint),
      random_(static_cast<uint32_t>(now_ns())) {}

void OtlpSender::send(std::string_view message, std::string period, uint64_t samples) {
  Request request{.period = std::move(period), .samples = samples};
  if (settings_.compresses) {
    const auto gzip = make_gzip_compressor([&](std::string_view block) { request.body += block; });
    gzip->write(message);
    gzip->finish();
  } else {
    request.body = message;
  }
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_back(std::move(request));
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
  for (const Request& request : std::exchange(queue_, {})) {
    drop(request, fmt::format("the recording ended before it could be sent{}{}",
                              last_failure_.empty() ? "" : ": ", last_failure_));
  }
  return totals_;
}

void OtlpSender::work() {
  while (std::optional<Request> request = take()) attempt(std::move(*request));
}

// Waits until a request is due. Nothing once no more can be sent before the end.
std::optional<OtlpSender::Request> OtlpSender::take() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_news_.wait(lock, [&] { return !queue_.empty() || deadline_ns_ != INT64_MAX; });
    const int64_t now = now_ns();
    if (queue_.empty() || std::max(now, next_attempt_ns_) >= deadline_ns_) return std::nullopt;
    if (now >= next_attempt_ns_) break;
    has_news_.wait_for(lock, std::chrono::nanoseconds(next_attempt_ns_ - now));
  }
  Request request = std::move(queue_.front());
  queue_.pop_front();
  return request;
}

void OtlpSender::attempt(Request request) {
  HttpResponse response = client_.post(request.body, [&] { return now_ns() >= deadline_ns_; });
  if (response.status == 0 && now_ns() >= deadline_ns_) response.failure = "no answer came in time";
  if (response.status == 0 ? !response.is_lasting
                           : std::ranges::count(kRetryableStatuses, response.status) != 0) {
    retry_later(std::move(request), response);
    return;
  }
  if (response.status / 100 == 2) {
    note_success(request, response);
  } else {
    drop(request, fmt::format("{}{}", describe_failure(response), remedy_for(response)));
  }
  backoff_ns_ = 0;
  last_failure_.clear();
}

void OtlpSender::note_success(const Request& request, const HttpResponse& response) {
  if (backoff_ns_ != 0) warn_(fmt::format("{} takes profiles again.", settings_.shown_url));
  const Answer partial = parse_answer(parse_answer(response.body).bytes(kPartialSuccess));
  const auto rejected = static_cast<uint64_t>(
      std::max<int64_t>(static_cast<int64_t>(partial.number(kRejectedProfiles)), 0));
  const std::string text = text_of(partial);
  if (rejected != 0) {
    warn_(fmt::format("{} rejected {} of the period from {}{}.", settings_.shown_url,
                      format_count(rejected, "profile", "profiles"), request.period, text));
  } else if (!text.empty() && std::exchange(last_advice_, text) != text) {
    warn_(fmt::format("{} took the profiles, with a warning{}.", settings_.shown_url, text));
  }
  const std::scoped_lock lock(mutex_);
  ++totals_.sent;
  totals_.rejected_profiles += rejected;
}

void OtlpSender::retry_later(Request request, const HttpResponse& response) {
  last_failure_ = describe_failure(response);
  if (backoff_ns_ == 0 && now_ns() < deadline_ns_) {
    warn_(fmt::format("cannot send to {}: {}. Recording goes on, and sending will be tried again.",
                      settings_.shown_url, last_failure_));
  }
  backoff_ns_ = std::clamp(2 * backoff_ns_, kFirstBackoffNs, kLongestBackoffNs);
  // At random, so that a fleet doesn't come back all at once.
  const int64_t pause_ns = std::uniform_int_distribution(backoff_ns_ / 2, backoff_ns_)(random_);
  const int64_t asked_ns = response.retry_after_ns.value_or(0);
  next_attempt_ns_ = now_ns() + (asked_ns > 0 ? asked_ns : pause_ns);
  {
    const std::scoped_lock lock(mutex_);
    queue_.push_front(std::move(request));
  }
  drop_overflow();
}

void OtlpSender::drop_overflow() {
  for (;;) {
    std::unique_lock lock(mutex_);
    size_t bytes = 0;
    for (const Request& request : queue_) bytes += request.body.size();
    if (queue_.size() <= (bytes > kMostQueuedBytes ? 1 : kMostQueued)) return;
    const Request oldest = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    drop(oldest, "the queue is full");
  }
}

void OtlpSender::drop(const Request& request, std::string_view reason) {
  warn_(fmt::format("the period from {} ({}) was not sent to {}: {}.", request.period,
                    format_count(request.samples, "sample", "samples"), settings_.shown_url,
                    reason));
  const std::scoped_lock lock(mutex_);
  ++totals_.dropped;
  totals_.dropped_samples += request.samples;
}

}  // namespace truestack
