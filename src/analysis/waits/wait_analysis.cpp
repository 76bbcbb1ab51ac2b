#include "analysis/waits/wait_analysis.h"

#include <algorithm>

#include "analysis/overview/awaits.h"
#include "model/function_names.h"

namespace truestack {
namespace {

// Before 3.15 nothing says which frame set the collector off, so its marker follows any finalizers.
StackId cause_of_collection(const Stacks& stacks, StackId stack) {
  for (const std::string_view name : {kGcMarker, std::string_view("__del__")}) {
    for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
      if (stacks[at].caller != StackId::None &&
          stacks[stacks[stacks.innermost_function(at)].name].ends_with(name))
        stack = stacks[at].caller;
    }
  }
  return stack;
}

// One function is one part, whichever of its lines the samples fell on.
std::vector<StallPart> join_parts(const PlaceFinder& finder, const std::vector<StallPart>& parts) {
  std::vector<StallPart> joined;
  std::map<std::pair<FunctionId, WaitReason>, size_t> indices;
  for (const StallPart& part : parts) {
    const FunctionId function = finder.stacks()[finder.frame_of(part.stack)].function;
    const auto [entry, is_new] = indices.try_emplace({function, part.wait}, joined.size());
    if (is_new) joined.push_back({part.stack, part.wait});
    joined[entry->second].weight += part.weight;
  }
  std::ranges::stable_sort(joined, std::greater{}, &StallPart::weight);
  return joined;
}

// None if the row is dropped.
StackId sifted(Sieve& sieve, Sample row) { return sieve.sift(row) ? row.stack : StackId::None; }

}  // namespace

void WaitAnalysis::add_sample(const Sample& sample) {
  const Info& info = profile_.info;
  if (sample.measure == info.shown) ForwardingSink::add_sample(sample);
  const std::optional<Sample> part = cut_to_range(sample, range_, info);
  if (!part) return;
  if (sample.measure == info.shown) coverage_.add(*part);
  if (info[sample.measure].is_task_time()) {
    add_task(*part);
  } else if (sample.state.known != 0) {
    add_thread(*part);
  }
}

void WaitAnalysis::add_loss(const Loss& loss) {
  ForwardingSink::add_loss(loss);
  if (range_.contains(loss.time_ns)) coverage_.add(loss);
}

void WaitAnalysis::add_task(const Sample& sample) {
  tasks_.add_sample(sample);
  // A running task's sample is its thread's, and a format without states has no passes either.
  if (sample.state.knows(StateBit::OnCpu) || sample.wait == WaitReason::None) return;
  Crowd& crowd = crowds_[{sample.thread, coroutine_of(profile_.stacks, sample.stack)}];
  if (crowd.passes == 0) crowd.first_ns = sample.time_ns;
  if (crowd.passes == 0 || crowd.last_ns != sample.time_ns) {
    ++crowd.passes;
    crowd.last_ns = sample.time_ns;
    crowd.latest = 0;
  }
  crowd.latest += sample.count;
  crowd.most = std::max(crowd.most, crowd.latest);
}

void WaitAnalysis::add_thread(const Sample& sample) {
  const ThreadState state = sample.state;
  if (index_of(sample.thread) >= threads_.size()) threads_.resize(index_of(sample.thread) + 1);
  native_work_.add(sample);
  idle_.add(sample);
  ThreadTimes& times = threads_[index_of(sample.thread)];
  times.total += sample.weight;
  times.knows_gil = times.knows_gil || state.knows(StateBit::WaitsForGil);
  knows_waits_ = knows_waits_ || sample.wait != WaitReason::None;
  if (state.is(StateBit::OnCpu)) times.on_cpu += sample.weight;
  if (sample.wait == WaitReason::Cpu) times.without_cpu += sample.weight;
  if (state.is(StateBit::HoldsGil)) times.holding += sample.weight;
  if (state.is(StateBit::WaitsForGil)) times.waiting += sample.weight;
  // Other busy time is without its waits for a CPU too.
  const bool collects = state.is(StateBit::InGc) && sample.wait != WaitReason::Cpu &&
                        sample.wait != WaitReason::Stopped;
  if (state.is(StateBit::OnCpu) || collects || !state.knows(StateBit::OnCpu))
    times.busy += sample.weight;
  if (collects) collections_.add_sample(sample);
  if (profile_.info.mode() != Mode::Wall) return;
  ledger_.add(sample);
  Sample own_loops = sample;
  if (sample.callback != 0 && is_in_notebook_cell(sample.stack)) own_loops.callback = 0;
  if (own_loops.callback != 0) callbacks_.add_sample(sample);
  if (profile_.info.has_times) stalls_.add(own_loops, profile_.info);
  long_waits_.add(own_loops, profile_.info);
}

// A kernel runs each cell as one callback of its loop, and nobody's tasks suffer from that.
bool WaitAnalysis::is_in_notebook_cell(StackId stack) {
  const Stacks& stacks = profile_.stacks;
  if (is_in_cell_.empty()) is_in_cell_.push_back(false);
  for (auto next = static_cast<uint32_t>(is_in_cell_.size()); next <= index_of(stack); ++next) {
    const Function& function = stacks[stacks.innermost_function(StackId{next})];
    const std::string_view name = bare_name(stacks[function.name]);
    // A loop that the cell runs is the user's.
    const bool is_inside =
        is_in_cell_[index_of(stacks[StackId{next}].caller)] && !calls_callbacks(stacks, function);
    is_in_cell_.push_back(is_inside ||
                          (name == "execute_request" &&
                           stacks[function.file].find("/ipykernel/") != std::string::npos));
  }
  return is_in_cell_[index_of(stack)];
}

Findings WaitAnalysis::conclude(Profile& profile, const Filter& filter) {
  Findings findings{.coverage = coverage_.conclude(range_)};
  if (profile.call_graph || (threads_.empty() && !profile.info.has_tasks())) return findings;
  Sieve sieve(profile, filter);
  sieve.keep_plumbing();
  const PlaceFinder finder(profile);
  const Mode mode = profile.info.mode();
  if (profile.info.has_tasks() && (mode == Mode::Wall || mode == Mode::Tasks))
    findings.tasks = find_tasks(sieve, finder);
  find_collections(sieve, finder, findings);
  if (mode == Mode::Wall) findings.idle_threads = idle_.conclude(sieve);
  findings.native_threads = native_work_.conclude(sieve, finder, findings.idle_threads);
  if (mode != Mode::Wall) return findings;
  find_loops(sieve, finder, findings);
  find_stalls(sieve, finder, findings);
  find_long_waits(sieve, finder, findings);
  // Times are kept by thread, and not by the stack that waited.
  if (!filter.stacks.focus.empty()) return findings;
  find_gil(sieve, finder, findings);
  find_runnable(sieve, findings);
  return findings;
}

// A pass doesn't see the running task, and a busy loop always has one. The average shows it.
uint64_t WaitAnalysis::most_on_thread(const Crowd& crowd, double weight) const {
  constexpr uint64_t kEnoughPasses = 10;
  if (crowd.passes < kEnoughPasses) return crowd.most;
  const auto passes = static_cast<double>(crowd.passes);
  const double span_ns =
      (static_cast<double>(crowd.last_ns) - static_cast<double>(crowd.first_ns)) * passes /
      (passes - 1);
  const double average = weight * profile_.info.measure().nanoseconds().value_or(0) / span_ns;
  const double excess = average - static_cast<double>(crowd.most);
  return crowd.most + (excess > 0.5 && excess < 1.5 ? 1 : 0);
}

// Threads add up only while they had such tasks together, unlike a worker and its replacement.
uint64_t WaitAnalysis::most_at_once(FunctionId coroutine,
                                    const std::map<ThreadId, double>& weights) const {
  if (crowds_.empty()) return 0;
  std::vector<std::tuple<int64_t, bool, uint64_t>> changes;  // when, whether they leave, how many
  for (const auto& [thread, weight] : weights) {
    const auto found = crowds_.find({thread, coroutine});
    if (found == crowds_.end()) continue;
    const uint64_t count = most_on_thread(found->second, weight);
    changes.emplace_back(found->second.first_ns, false, count);
    changes.emplace_back(std::max(found->second.first_ns, found->second.last_ns), true, count);
  }
  std::ranges::sort(changes);
  uint64_t present = 0;
  uint64_t most = 1;  // a task that no pass saw was seen running
  for (const auto& [time_ns, leaves, count] : changes) {
    present = leaves ? present - count : present + count;
    most = std::max(most, present);
  }
  return most;
}

Findings::Tasks WaitAnalysis::find_tasks(Sieve& sieve, const PlaceFinder& finder) const {
  const Stacks& stacks = profile_.stacks;
  Findings::Tasks tasks;
  PlaceTotals places(finder);
  std::map<FunctionId, std::map<ThreadId, double>> weights;
  for (const Tally::Row& row : tasks_.rows()) {
    const StackId stack = sifted(sieve, row);
    if (stack == StackId::None) continue;
    tasks.total += row.weight;
    weights[coroutine_of(stacks, row.stack)][row.thread] += row.weight;
    WaitReason wait = row.wait == WaitReason::Child ? row.wait : WaitReason::Other;
    if (row.state.knows(StateBit::OnCpu)) wait = WaitReason::None;
    const bool is_waiting = wait == WaitReason::Other;
    Findings::Place* place =
        places.add(stack, row.weight, wait, {},
                   is_waiting ? stacks.innermost_function(stack) : FunctionId::None);
    if (place == nullptr || !is_waiting || row.wait != WaitReason::Cpu) continue;
    place->ready += row.weight;
    tasks.ready += row.weight;
  }
  for (const auto& [coroutine, by_thread] : weights) {
    tasks.groups.push_back({coroutine, most_at_once(coroutine, by_thread)});
    for (const auto& [thread, weight] : by_thread) tasks.groups.back().weight += weight;
  }
  std::ranges::stable_sort(tasks.groups, std::greater{}, &Findings::TaskGroup::weight);
  tasks.places = places.sorted();
  find_awaits(profile_, tasks_.rows(), sieve, finder, tasks);
  return tasks;
}

void WaitAnalysis::find_loops(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const {
  PlaceTotals blocking(finder);
  std::map<ThreadId, double> weights;
  for (const Tally::Row& row : callbacks_.rows()) {
    const StackId stack = sifted(sieve, row);
    if (stack == StackId::None) continue;
    weights[row.thread] += row.weight;
    if (is_blocking(row.wait)) blocking.add(stack, row.weight, row.wait);
  }
  for (const auto& [thread, weight] : weights)
    findings.loops.push_back({thread, threads_[index_of(thread)].total, weight});
  std::ranges::stable_sort(findings.loops, std::greater{}, &Findings::Loop::in_callbacks);
  findings.blocking = blocking.sorted();
}

void WaitAnalysis::find_stalls(Sieve& sieve, const PlaceFinder& finder, Findings& findings) const {
  const Stacks& stacks = profile_.stacks;
  std::map<FunctionId, Stall> by_function;
  for (Stall& stall : stalls_.stalls()) {
    for (StallPart& part : stall.parts) part.stack = sieve.sift(part.stack).value_or(StackId::None);
    std::erase_if(stall.parts, [](const StallPart& part) { return part.stack == StackId::None; });
    if (stall.parts.empty() || !sieve.keeps(stall.thread)) continue;
    stall.parts = join_parts(finder, stall.parts);
    Stall& kept = by_function[stacks[finder.frame_of(stall.parts[0].stack)].function];
    kept.absorb(std::move(stall));
  }
  for (auto& [function, stall] : by_function) findings.stalls.push_back(std::move(stall));
  std::ranges::stable_sort(findings.stalls, std::greater{}, &Stall::duration_ns);
}

void WaitAnalysis::find_long_waits(Sieve& sieve, const PlaceFinder& finder,
                                   Findings& findings) const {
  const Stacks& stacks = profile_.stacks;
  std::map<std::tuple<FunctionId, int32_t, WaitReason>, LongWait> by_line;
  for (LongWait& wait : long_waits_.waits()) {
    if (!sieve.keeps(wait.thread) || findings.idle_threads.contains(wait.thread)) continue;
    wait.place = finder.frame_of(sieve.sift(wait.stack).value_or(StackId::None));
    const Frame& frame = stacks[wait.place];
    if (finder.own().is_own(frame.function) && !is_idle_loop(stacks, wait.stack, wait.wait))
      by_line[{frame.function, frame.line, wait.wait}].absorb(wait);
  }
  for (auto& [line, wait] : by_line) findings.long_waits.push_back(std::move(wait));
  std::ranges::stable_sort(findings.long_waits, std::greater{}, &LongWait::duration_ns);
}

void WaitAnalysis::find_gil(Sieve& sieve, const PlaceFinder& finder, Findings& findings) {
  const Stacks& stacks = profile_.stacks;
  PlaceTotals all(finder);
  std::map<ThreadId, PlaceTotals> by_waiter;
  for (const auto& [debt, weight] : ledger_.settle()) {
    if (!sieve.keeps(debt.waiter)) continue;
    const StackId stack = sieve.sift(debt.stack).value_or(StackId::None);
    all.add(stack, weight, {}, debt.holder);
    by_waiter.try_emplace(debt.waiter, finder).first->second.add(stack, weight, {}, debt.holder);
  }
  findings.gil_holders = all.sorted();

  // A free-threaded build has a GIL only if it was turned on, and only waits show that.
  std::vector<bool> has_waits(profile_.processes.size());
  for (uint32_t i = 0; i < threads_.size(); ++i) {
    if (threads_[i].waiting > 0) has_waits[index_of(profile_.threads[ThreadId{i}].process)] = true;
  }
  for (uint32_t i = 0; i < threads_.size(); ++i) {
    const ThreadId thread{i};
    const ThreadTimes& times = threads_[i];
    const ProcessId process = profile_.threads[thread].process;
    const bool has_gil = has_waits[index_of(process)] ||
                         !stacks[profile_.processes[process].python_version].ends_with('t');
    if (!times.knows_gil || !has_gil || !sieve.keeps(thread)) continue;
    findings.gil.push_back({thread, times.total, times.holding, times.waiting});
    if (const auto found = by_waiter.find(thread); found != by_waiter.end())
      findings.gil.back().holders = found->second.sorted();
  }
  std::ranges::stable_sort(findings.gil, std::greater{}, [](const Findings::GilThread& row) {
    return std::pair(row.waiting, row.holding);
  });
}

void WaitAnalysis::find_runnable(Sieve& sieve, Findings& findings) const {
  if (!knows_waits_ && profile_.info.engine.empty()) return;
  Findings::Runnable& runnable = findings.runnable.emplace(Findings::Runnable{});
  for (uint32_t i = 0; i < threads_.size(); ++i) {
    if (!sieve.keeps(ThreadId{i})) continue;
    runnable.total += threads_[i].on_cpu + threads_[i].without_cpu;
    runnable.waiting += threads_[i].without_cpu;
  }
}

void WaitAnalysis::find_collections(Sieve& sieve, const PlaceFinder& finder,
                                    Findings& findings) const {
  PlaceTotals causes(finder);
  for (const Tally::Row& row : collections_.rows())
    causes.add(cause_of_collection(profile_.stacks, sifted(sieve, row)), row.weight);
  findings.collections = causes.sorted();
  for (uint32_t i = 0; i < threads_.size(); ++i) {
    if (sieve.keeps(ThreadId{i})) findings.busy += threads_[i].busy;
  }
}

}  // namespace truestack
