#include "analysis/waits/native_work.h"

#include <algorithm>
#include <cmath>

#include "analysis/code/markers.h"
#include "analysis/code/origin.h"
#include "analysis/waits/places.h"
#include "base/quantity.h"

namespace truestack {
namespace {

constexpr double kSliceNs = 10 * kMillisecond;
constexpr double kLateSlices = 1200;  // the recorder may hold CPU time back for ten seconds
constexpr double kLongestSpan = 1000;
constexpr double kLongestStartNs = 20 * kMillisecond;
constexpr size_t kMostHeld = 256 * 1024;

constexpr double kLeastShareOfWork = 0.05;
constexpr double kLeastWorkPerWait = 0.1;
// Lines that take turns add up to all the work. One that would add much more only stood by.
constexpr double kMostExplained = 1.25;

// A sleep, a disk or a child is not what another thread would end.
bool could_be_for_a_thread(WaitReason wait) {
  return wait == WaitReason::Lock || wait == WaitReason::Poll || wait == WaitReason::Io ||
         wait == WaitReason::Other;
}

// Such a wait is for a lock, a queue or a socket that Python code knows of.
bool waits_in_standard_library(const Stacks& stacks, StackId stack) {
  for (; stack != StackId::None; stack = stacks[stack].caller) {
    const Function& function = stacks[stacks.innermost_function(stack)];
    if (function.kind == FrameKind::Python)
      return origin_of(stacks, function).kind == Origin::Kind::StandardLibrary;
  }
  return true;
}

}  // namespace

struct NativeWork::Candidate {
  Findings::Place place;
  double waited = 0;
  double largest = 0;
  bool is_idle = true;
  std::vector<ThreadId> threads;
};

NativeWork::Code NativeWork::code_in(StackId stack) {
  const Stacks& stacks = profile_.stacks;
  if (code_.empty()) code_.push_back(Code::Unknown);
  for (auto next = static_cast<uint32_t>(code_.size()); next <= index_of(stack); ++next) {
    const auto [caller, frame] = stacks[StackId{next}];
    const FrameKind kind = stacks[stacks[frame].function].kind;
    Code own = kind == FrameKind::Native ? Code::Native : Code::Unknown;
    if (kind == FrameKind::Python) own = Code::Python;
    if (stacks.is_marker(frame, kNativeThreadsMarker)) own = Code::NativeThreadsMarker;
    code_.push_back(std::max(own, code_[index_of(caller)]));
  }
  return code_[index_of(stack)];
}

// With native frames there is no marker. A thread of Python's has only those for a moment too, as
// it starts and ends.
bool NativeWork::is_of_native_thread(const Sample& sample) {
  if (index_of(sample.thread) >= threads_.size()) threads_.resize(index_of(sample.thread) + 1);
  ThreadPast& past = threads_[index_of(sample.thread)];
  const Code code = code_in(sample.stack);
  past.has_run_python = past.has_run_python || code == Code::Python;
  if (code != Code::Native) return code == Code::NativeThreadsMarker;
  if (past.has_run_python || profile_.threads[sample.thread].is_main) return false;
  if (sample.state.is(StateBit::OnCpu))
    past.native_ns += sample.weight * profile_.info.measure().nanoseconds().value_or(0);
  return past.native_ns > kLongestStartNs;
}

NativeWork::Span NativeWork::span_of(const Sample& sample) const {
  const Moments moments = moments_of(sample, profile_.info);
  const double begin = static_cast<double>(moments.first_ns) / kSliceNs;
  // Several native threads may share a run, whose moments are then less than a period apart.
  const auto count = static_cast<double>(moments.count);
  const double length_ns = moments.duration_ns > 0
                               ? static_cast<double>(moments.duration_ns) * count / (count - 1)
                               : static_cast<double>(profile_.info.period_ns().value_or(0));
  return {begin, begin + std::min(length_ns / kSliceNs, kLongestSpan)};
}

void NativeWork::add(const Sample& sample) {
  if (profile_.info.engine.empty()) return;
  const ProcessId process = profile_.threads[sample.thread].process;
  const bool is_native = is_of_native_thread(sample);
  const bool is_running = sample.state.is(StateBit::OnCpu);
  if (is_running) {
    if (index_of(process) >= processes_.size()) processes_.resize(index_of(process) + 1);
    ProcessSums& sums = processes_[index_of(process)];
    sums.on_cpu += sample.weight;
    if (!is_native) return;
    sums.native += sample.weight;
    sums.has_frames = sums.has_frames || !is_unexplained(profile_.stacks, sample.stack);
  } else if (code_in(sample.stack) != Code::Python || !could_be_for_a_thread(sample.wait)) {
    return;
  }
  const Span span = span_of(sample);
  if (!(span.end > span.begin)) return;
  if (is_running) {
    add_work(process, span, sample.weight);
  } else {
    waits_.push_back({span, sample.thread, sample.stack, sample.wait, sample.weight});
  }
  catch_up(span.begin - kLateSlices);
}

void NativeWork::add_work(ProcessId process, const Span& span, double weight) {
  for (auto slice = static_cast<int64_t>(span.begin); static_cast<double>(slice) < span.end;
       ++slice) {
    const auto start = static_cast<double>(slice);
    const double part = std::min(span.end, start + 1) - std::max(span.begin, start);
    slices_[{slice, process}].work += weight * part / (span.end - span.begin);
  }
}

void NativeWork::catch_up(double slice) {
  for (; !waits_.empty() && (waits_.front().span.end < slice || waits_.size() > kMostHeld);
       waits_.pop_front())
    charge(waits_.front());
  while (!slices_.empty() &&
         (static_cast<double>(slices_.begin()->first.first) < slice - kLateSlices ||
          slices_.size() > kMostHeld))
    slices_.erase(slices_.begin());
}

void NativeWork::charge(const Wait& wait) {
  const ProcessId process = profile_.threads[wait.thread].process;
  if (index_of(process) >= processes_.size() || processes_[index_of(process)].native == 0) return;
  double work = 0;
  for (auto at = slices_.lower_bound({static_cast<int64_t>(wait.span.begin), ProcessId::None});
       at != slices_.end() && static_cast<double>(at->first.first) < wait.span.end; ++at) {
    if (at->first.second != process) continue;
    const auto start = static_cast<double>(at->first.first);
    double& covered = at->second.covered[wait.stack];
    const double part = std::min(
        std::min(wait.span.end, start + 1) - std::max(wait.span.begin, start), 1 - covered);
    covered += part;
    work += at->second.work * part;
  }
  const std::tuple key(wait.thread, wait.stack, wait.reason);
  if (overlaps_.size() >= kMostHeld && !overlaps_.contains(key)) return;
  Overlap& overlap = overlaps_[key];
  overlap.waited += wait.weight;
  overlap.work += work;
}

// The most likely first: the line that seldom waited unless those threads worked.
std::vector<NativeWork::Candidate> NativeWork::candidates(Sieve& sieve, const PlaceFinder& finder,
                                                          const std::set<ThreadId>& idle) const {
  const Stacks& stacks = profile_.stacks;
  std::map<std::tuple<FunctionId, int32_t, WaitReason>, Candidate> by_line;
  for (const auto& [key, overlap] : overlaps_) {
    const auto [thread, whole_stack, reason] = key;
    if (!sieve.keeps(thread) || waits_in_standard_library(stacks, whole_stack)) continue;
    const std::optional<StackId> stack = sieve.sift(whole_stack);
    if (!stack) continue;
    const FrameId frame = finder.frame_of(*stack);
    Candidate& line = by_line[{stacks[frame].function, stacks[frame].line, reason}];
    if (overlap.work > line.largest) {
      line.place = {frame, *stack, reason, {}, line.place.weight};
      line.largest = overlap.work;
    }
    line.place.weight += overlap.work;
    line.waited += overlap.waited;
    line.is_idle = line.is_idle && idle.contains(thread);
    line.threads.push_back(thread);
  }
  std::vector<Candidate> lines;
  for (auto& [key, line] : by_line) {
    if (line.waited > 0 && line.place.weight >= kLeastWorkPerWait * line.waited)
      lines.push_back(std::move(line));
  }
  std::ranges::stable_sort(lines, std::greater{}, [](const Candidate& line) {
    return std::pair(!line.is_idle, line.place.weight / line.waited);
  });
  return lines;
}

std::optional<Findings::NativeThreads> NativeWork::conclude(Sieve& sieve, const PlaceFinder& finder,
                                                            std::set<ThreadId>& idle) {
  for (; !waits_.empty(); waits_.pop_front()) charge(waits_.front());
  Findings::NativeThreads found;
  for (uint32_t i = 0; i < processes_.size(); ++i) {
    if (!sieve.keeps(ProcessId{i})) continue;
    found.total += processes_[i].native;
    found.on_cpu += processes_[i].on_cpu;
    found.has_frames = found.has_frames || processes_[i].has_frames;
  }
  if (!(found.total > 0)) return std::nullopt;

  double explained = 0;
  for (Candidate& line : candidates(sieve, finder, idle)) {
    const double work = line.place.weight = std::min(line.place.weight, found.total);
    if (work < kLeastShareOfWork * found.total || explained + work > kMostExplained * found.total)
      continue;
    explained += work;
    found.waits.push_back(line.place);
    for (const ThreadId thread : line.threads) idle.erase(thread);
  }
  std::ranges::stable_sort(found.waits, std::greater{}, &Findings::Place::weight);
  return found;
}

}  // namespace truestack
