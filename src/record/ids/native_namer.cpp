#include "record/ids/native_namer.h"

#include <algorithm>
#include <array>

#include "model/native_names.h"
#include "os/self/clock.h"

namespace truestack {
namespace {

constexpr int64_t kExchangeEveryNs = 10 * kMillisecond;
constexpr int64_t kJitNamesLastNs = 50 * kMillisecond;
constexpr int64_t kPatienceNs = 30 * kSecond;
constexpr size_t kMostWaiting = 500'000;

// A backlog is written in pieces that fit between two ticks.
constexpr size_t kBacklogPerAdvance = 16;

// Kernel frames stay only if they are known to have been interrupted.
void drop_interrupt(const Stacks& stacks, std::vector<FrameId>& frames) {
  constexpr std::array<std::string_view, 4> kEntries{"asm_sysvec_", "asm_common_interrupt",
                                                     "asm_fred_entrypoint_kernel", "el1h_64_irq"};
  const auto kernel = std::ranges::find_if(frames, [&](FrameId frame) {
    return stacks[stacks[frame].function].kind == FrameKind::Kernel;
  });
  const auto entry = std::find_if(kernel, frames.end(), [&](FrameId frame) {
    const std::string& name = stacks[stacks[stacks[frame].function].name];
    return std::ranges::any_of(kEntries, [&](auto start) { return name.starts_with(start); });
  });
  frames.erase(entry == frames.end() ? kernel : entry, frames.end());
}

}  // namespace

NativeNamer::NativeNamer(Profile& profile, Holdings<StackId>& held, bool uses_debuginfod)
    : profile_(profile),
      held_(held),
      uses_debuginfod_(uses_debuginfod),
      shared_(std::make_shared<Shared>(uses_debuginfod)) {}

void NativeNamer::add(std::shared_ptr<MergedStack> stack, Writer write) {
  const int64_t now = now_ns();
  for (const MergeStep& step : stack->steps) {
    if (!step || step->is_gap()) continue;
    Names& names = names_[{step->source, step->address}];
    if (names.is_asked_for || now < names.expires_ns) continue;
    names.is_asked_for = true;
    unsent_.push_back(*step);
  }
  waiting_.push_back({std::move(stack), std::move(write)});
  ++added_;
  if (waiting_.size() > kMostWaiting) write_oldest(true);
}

void NativeNamer::advance(int64_t now) {
  if (waiting_.empty()) return;
  if (now >= next_exchange_ns_) exchange_jobs(now);
  size_t left = std::exchange(added_, 0) + kBacklogPerAdvance;
  while (left != 0 && !waiting_.empty() && write_oldest(false)) --left;
}

void NativeNamer::ask_for(const NativeFrame& frame) {
  worker_.add([shared = shared_, frame] {
    std::vector<NativeName> names;
    try {
      names = frame.names();
    } catch (const std::exception&) {
      names.clear();  // a damaged file can ask for any amount of memory
    }
    const std::scoped_lock lock(shared->mutex);
    shared->answers.emplace_back(CodeAddress{frame.source, frame.address}, std::move(names));
  });
}

// True if any job was done.
bool NativeNamer::exchange_jobs(int64_t now) {
  next_exchange_ns_ = now + kExchangeEveryNs;
  for (const NativeFrame& frame : std::exchange(unsent_, {})) ask_for(frame);
  std::unique_lock lock(shared_->mutex);
  const auto done = std::exchange(shared_->answers, {});
  lock.unlock();
  for (const auto& [code, answer] : done) {
    Names& names = names_[code];
    names = {.expires_ns = code.first->changes() ? now + kJitNamesLastNs : INT64_MAX};
    for (const NativeName& name : answer) names.frames.push_back(name.intern(profile_.stacks));
    if (names.frames.empty()) names.frames.push_back(profile_.stacks.marker(kGapMarker));
  }
  return !done.empty();
}

// False if a name is yet to come.
bool NativeNamer::name(MergedStack& merged, bool without_names) {
  Stacks& stacks = profile_.stacks;
  bool lacks_names = false;
  stacks.unfold(held_[merged.stack], python_);
  interleave(stacks, python_, merged.steps, frames_, [&](const NativeFrame& native) {
    if (native.is_gap()) {
      frames_.push_back(stacks.marker(kGapMarker));
    } else if (const Names& names = names_[{native.source, native.address}]; !names.is_asked_for) {
      frames_.insert(frames_.end(), names.frames.begin(), names.frames.end());
    } else {
      lacks_names = true;
      if (without_names && (frames_.empty() || !stacks.is_marker(frames_.back(), kGapMarker)))
        frames_.push_back(stacks.marker(kGapMarker));
    }
  });
  if (lacks_names && !without_names) return false;
  has_dropped_names_ = has_dropped_names_ || lacks_names;
  if (merged.ends_in_interrupt) drop_interrupt(stacks, frames_);
  StackId named{};
  for (const FrameId frame : frames_) named = stacks.push(named, frame);
  merged = {held_.hold(named)};
  return true;
}

bool NativeNamer::write_oldest(bool without_names) {
  MergedStack& merged = *waiting_.front().stack;
  if (!merged.steps.empty() && !name(merged, without_names)) return false;
  waiting_.front().write(held_[merged.stack]);
  waiting_.pop_front();
  return true;
}

void NativeNamer::finish(const std::function<bool()>& should_give_up) {
  int64_t progress_ns = now_ns();
  while (!waiting_.empty()) {
    const int64_t now = now_ns();
    // A download has timeouts of its own.
    if (exchange_jobs(now) || uses_debuginfod_) progress_ns = now;
    const bool gives_up = now - progress_ns > kPatienceNs || should_give_up();
    while (!waiting_.empty() && write_oldest(gives_up)) {
    }
    if (!waiting_.empty()) sleep_until(now + kMillisecond);
  }
  if (has_dropped_names_) {
    profile_.warnings.emplace_back(
        "reading symbols was cut short, so some native frames are shown as [gap].");
  }
}

}  // namespace truestack
