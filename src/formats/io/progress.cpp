#include "formats/io/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "base/quantity.h"

namespace truestack {
namespace {

constexpr std::chrono::milliseconds kQuietTime{400};
constexpr std::chrono::milliseconds kRedrawTime{100};
constexpr const char* kEraseLine = "\r\x1b[K";

std::atomic<bool> is_hidden;

bool has_terminal() {
  if (is_hidden) return false;
  const char* type = std::getenv("TERM");
  if (isatty(STDERR_FILENO) == 0 || (type != nullptr && std::string_view(type) == "dumb")) {
    return false;
  }
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  return foreground <= 0 || foreground == getpgrp();
}

}  // namespace

void hide_progress() { is_hidden = true; }

Progress::Progress(std::string job, uint64_t total)
    : job_(std::move(job)), total_(total), next_(std::chrono::steady_clock::now() + kQuietTime) {}

Progress::~Progress() {
  if (shown_) std::fputs(kEraseLine, stderr);
}

void Progress::advance(uint64_t amount) {
  done_ += amount;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + kRedrawTime;
  if (!has_terminal()) return;
  const std::string state = total_ == 0
                                ? format_bytes(static_cast<double>(done_))
                                : fmt::format("{}%", std::min(done_, total_) * 100 / total_);
  std::fprintf(stderr, "%s%s: %s", kEraseLine, job_.c_str(), state.c_str());
  shown_ = true;
}

}  // namespace truestack
