#include "analysis/waits/idle_threads.h"

#include <algorithm>
#include <map>

#include "base/quantity.h"

namespace truestack {
namespace {

constexpr double kIdleShare = 0.9;       // of a thread's time
constexpr double kMostIdleWork = 0.01;   // of a thread's time, between returns to its wait
constexpr double kStandingShare = 0.67;  // with more in one wait, it is not doing much either
constexpr double kLeastActivity = 0.1;   // of the longest thread's time
constexpr double kMostBrief = 0.5;       // of its latest wait
constexpr int64_t kBriefNs = 50 * kMillisecond;
constexpr int64_t kEndingNs = 100 * kMillisecond;  // a process outlives its threads' last samples

// An engine writes a run for a thread that has not moved. Lone readings that follow each other
// closely are of one that keeps waking, and the samples may have missed all its work.
bool is_brief(const Sample& sample, const Info& info) {
  return !info.engine.empty() && sample.count == 1 &&
         sample.weight * static_cast<double>(info.period_ns().value_or(kBriefNs)) < kBriefNs;
}

}  // namespace

bool is_blocking(WaitReason wait) {
  return wait != WaitReason::None && wait != WaitReason::Cpu && wait != WaitReason::Gil &&
         wait != WaitReason::Stopped;
}

void IdleFinder::add(const Sample& sample) {
  if (index_of(sample.thread) >= threads_.size()) threads_.resize(index_of(sample.thread) + 1);
  Stay& stay = threads_[index_of(sample.thread)];
  stay.total += sample.weight;
  stay.end_ns = std::max(stay.end_ns, moments_of(sample, profile_.info).last_ns());
  if (sample.state.is(StateBit::OnCpu)) stay.running += sample.weight;
  if (!is_blocking(sample.wait)) return;
  stay.work_between += std::exchange(stay.running, 0);
  if (std::exchange(stay.stack, sample.stack) != sample.stack)
    stay.latest = stay.brief = stay.work_between = 0;
  if (is_brief(sample, profile_.info)) stay.brief += sample.weight;
  stay.latest += sample.weight;
  stay.longest = std::max(stay.longest, stay.latest);
}

std::set<ThreadId> IdleFinder::conclude(const Sieve& sieve) const {
  double activity = 0;
  double longest = 0;
  std::map<ProcessId, int64_t> ends_ns;
  for (uint32_t i = 1; i < threads_.size(); ++i) {
    const Stay& stay = threads_[i];
    int64_t& end_ns = ends_ns[profile_.threads[ThreadId{i}].process];
    end_ns = std::max(end_ns, stay.end_ns);
    if (!sieve.keeps(ThreadId{i})) continue;
    longest = std::max(longest, stay.total);
    if (stay.longest < kStandingShare * stay.total) activity += stay.total;
  }
  std::set<ThreadId> idle;
  if (activity < kLeastActivity * longest) return idle;
  for (uint32_t i = 1; i < threads_.size(); ++i) {
    const Stay& stay = threads_[i];
    const Thread& thread = profile_.threads[ThreadId{i}];
    if (sieve.keeps(ThreadId{i}) && !thread.is_main && stay.latest > kIdleShare * stay.total &&
        stay.work_between < kMostIdleWork * stay.total && stay.brief < kMostBrief * stay.latest &&
        ends_ns[thread.process] - stay.end_ns < kEndingNs)
      idle.insert(ThreadId{i});
  }
  return idle;
}

}  // namespace truestack
