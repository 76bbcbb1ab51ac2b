#include "record/task_sampler.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "os/self/clock.h"

namespace truestack {
namespace {

// A tick is lost only if the one before it overruns by a whole period.
constexpr int64_t kPartsOfTick = 4;
constexpr int64_t kLongestSliceNs = 10 * kMillisecond;

// Over all processes, reading tasks takes at most one such part of a CPU.
constexpr int64_t kPartsOfCpu = 8;
constexpr int64_t kShortestGapNs = 4 * kMillisecond;

constexpr size_t kSmallestBatch = 4;
constexpr size_t kLargestBatch = 128;

StackId push_frames(Stacks& stacks, StackId stack, std::span<const TaskFrame> frames) {
  for (const TaskFrame& frame : frames) stack = stacks.push(stack, frame.id);
  return stack;
}

}  // namespace

TaskSampler::TaskSampler(Session& session, const Runtime& runtime, Memory& memory,
                         const ThreadList& threads)
    : session_(session),
      threads_(threads),
      reader_(runtime, memory, session.profile.stacks, session.options.opcodes),
      random_(static_cast<uint32_t>(now_ns())) {
  if (reader_.is_supported()) return;
  const std::string warning =
      fmt::format("--tasks needs Python 3.11 or later, so of Python {} only threads were recorded.",
                  runtime.version.text());
  std::vector<std::string>& warnings = session.profile.warnings;
  if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
}

void TaskSampler::set_has_tasks(bool has_tasks) {
  if (std::exchange(has_tasks_, has_tasks) != has_tasks)
    session_.task_readers += has_tasks ? 1 : -1;
}

void TaskSampler::read_ahead(const ThreadFinder& find_thread) {
  const int64_t start = own_cpu_ns();
  if (!pass_) begin_pass();
  while (!reader_.is_done()) read_batch();
  pass_cost_ns_ += own_cpu_ns() - start;
  end_pass(find_thread);
}

void TaskSampler::advance(const Tick& tick, const ThreadFinder& find_thread) {
  tick_ = tick.index;
  if (!written_until_) written_until_ = tick_;
  const int64_t slice_ns = std::min(session_.options.period_ns / kPartsOfTick, kLongestSliceNs);
  const int64_t share_ns = std::max<int64_t>(1, slice_ns / std::max(session_.task_readers, 1));
  credit_ns_ = std::min(credit_ns_, int64_t{0}) + share_ns;
  if (credit_ns_ <= 0 || (!pass_ && tick_ < next_pass_tick_)) return;

  int64_t before = own_cpu_ns();
  if (!pass_) begin_pass();
  while (pass_ && credit_ns_ > 0) {
    read_batch();
    const int64_t after = own_cpu_ns();
    const int64_t cost = after - std::exchange(before, after);
    credit_ns_ -= cost;
    pass_cost_ns_ += cost;
    if (reader_.is_done()) {
      end_pass(find_thread);
    } else if (cost > slice_ns) {
      batch_size_ = std::max(batch_size_ / 2, kSmallestBatch);
    } else if (cost < slice_ns / 2) {
      batch_size_ = std::min(batch_size_ + batch_size_ / 2, kLargestBatch);
    }
  }
}

void TaskSampler::finish(const ThreadFinder& find_thread) {
  // A recording that is shorter than one pass would otherwise have no tasks at all.
  if (pass_ && !last_) read_ahead(find_thread);
  write_last_pass(tick_ + 1, find_thread);
  pass_.reset();
  last_.reset();
}

void TaskSampler::begin_pass() {
  pass_.emplace().tick = tick_;
  pass_cost_ns_ = 0;
  earlier_sightings_.swap(sightings_);
  sightings_.clear();
  reader_.begin(threads_.all());
}

void TaskSampler::read_batch() {
  const TaskReader::Batch& batch = reader_.read_some(batch_size_);
  places_.assign(batch.tasks.size(), std::nullopt);
  for (size_t i = 0; i < batch.listed; ++i) {
    const AsyncTask& task = batch.tasks[i];
    if (task.tid == 0) continue;  // its loop has stopped, or was inherited through a fork
    const TaskPlace& place = place_in_batch(batch, i);
    note_sighting(task, place);
    if (task.state == TaskState::Running) continue;
    Row& row = pass_->rows[{task.tid, task.interpreter,
                            push_frames(session_.profile.stacks, place.parents, task.frames),
                            task.state == TaskState::Ready ? WaitReason::Cpu : WaitReason::Other}];
    ++row.count;
    row.place = place;
  }
}

const TaskPlace& TaskSampler::place_in_batch(const TaskReader::Batch& batch, size_t index) {
  Stacks& stacks = session_.profile.stacks;
  std::vector<size_t> unplaced;
  for (std::optional<size_t> at = index; at && !places_[*at]; at = batch.tasks[*at].parent)
    unplaced.push_back(*at);
  for (; !unplaced.empty(); unplaced.pop_back()) {
    const AsyncTask& task = batch.tasks[unplaced.back()];
    TaskPlace place{.task = coroutine_of(stacks[task.frames[0].id].function).id};
    if (task.parent) {
      const TaskPlace& outer = *places_[*task.parent];
      const std::span frames(batch.tasks[*task.parent].frames);
      const StackId parent = push_frames(stacks, outer.parents, frames.first(task.parent_frames));
      if (task.is_awaited) pass_->parents.insert(parent);
      place.parents = stacks.push(parent, stacks.marker(kTaskMarker));
      place.parent_task = outer.task;
    } else if (task.has_lost_parent) {
      place.parents =
          stacks.push(stacks.push({}, stacks.marker(kTruncatedMarker)), stacks.marker(kTaskMarker));
    }
    places_[unplaced.back()] = place;
  }
  return *places_[index];
}

void TaskSampler::end_pass(const ThreadFinder& find_thread) {
  const uint64_t first_tick = pass_->tick;
  pass_->tick = (first_tick + tick_) / 2;
  if (last_) write_last_pass((last_->tick + pass_->tick + 1) / 2, find_thread);
  last_ = std::exchange(pass_, std::nullopt);
  for (auto& [key, row] : last_->rows) row.thread = find_thread(key.tid);
  set_has_tasks(!sightings_.empty() || !last_->rows.empty());

  // Gaps vary at random, so that a periodic program can't fall into step.
  const int64_t gap_ns =
      std::max(kShortestGapNs, pass_cost_ns_ * kPartsOfCpu * std::max(session_.task_readers, 1));
  const double ticks = std::uniform_real_distribution(0.5, 1.5)(random_) *
                       static_cast<double>(gap_ns) /
                       static_cast<double>(session_.options.period_ns);
  next_pass_tick_ = first_tick + static_cast<uint64_t>(std::ceil(ticks));
}

void TaskSampler::write_last_pass(uint64_t end, const ThreadFinder& find_thread) {
  if (!last_ || !written_until_ || end <= *written_until_) return;
  const uint64_t ticks = end - std::exchange(*written_until_, end);
  for (const auto& [key, row] : last_->rows) {
    const bool awaits_tasks = key.wait == WaitReason::Other && last_->parents.contains(key.stack);
    Sample sample{.time_ns = static_cast<int64_t>(last_->tick) * session_.options.period_ns,
                  .count = row.count,
                  .weight = static_cast<double>(row.count * ticks),
                  .thread = row.thread == ThreadId::None ? find_thread(key.tid) : row.thread,
                  .interpreter = key.interpreter,
                  .stack = key.stack,
                  .wait = awaits_tasks ? WaitReason::Child : key.wait,
                  .task = row.place.task,
                  .parent_task = row.place.parent_task};
    sample.state.set(StateBit::TaskTime, true);
    if (sample.thread != ThreadId::None) session_.sink.add_sample(sample);
  }
}

TaskSampler::Coroutine& TaskSampler::coroutine_of(FunctionId function) {
  Coroutine& coroutine = coroutines_[function];
  Profile& profile = session_.profile;
  if (coroutine.id == TaskId::None)
    coroutine.id = profile.tasks.add({profile.stacks[function].name});
  return coroutine;
}

void TaskSampler::note_sighting(const AsyncTask& task, const TaskPlace& place) {
  const TaskFrame& root = task.frames[0];
  if (root.address == Address::Null) return;
  const FunctionId function = session_.profile.stacks[root.id].function;
  const auto earlier = earlier_sightings_.find(root.address);
  sightings_[root.address] = {function, place,
                              earlier != earlier_sightings_.end() &&
                                  earlier->second.coroutine == function &&
                                  earlier->second.place.parents == place.parents};
  // Any task is without a parent for a moment, between its creation and being awaited.
  if (task.has_lost_parent || (!task.parent && task.state != TaskState::Waiting)) return;
  Coroutine& coroutine = coroutine_of(function);
  if (!coroutine.place) coroutine.place = place;
  if (coroutine.place->parents != place.parents) coroutine.has_other_places = true;
}

const TaskSampler::Sighting* TaskSampler::sighting_of(Address frame, FunctionId coroutine) const {
  for (const auto* sightings : {&sightings_, &earlier_sightings_}) {
    const auto found = sightings->find(frame);
    if (found != sightings->end() && found->second.coroutine == coroutine) return &found->second;
  }
  return nullptr;
}

// A short task may start and end between two passes, and leave its address to another.
TaskPlace TaskSampler::place_of(Address frame, FunctionId coroutine) {
  const Sighting* sighting = sighting_of(frame, coroutine);
  if (sighting != nullptr && sighting->is_repeated) return sighting->place;
  const Coroutine& kind = coroutine_of(coroutine);
  return kind.place && !kind.has_other_places ? *kind.place : TaskPlace{.task = kind.id};
}

void TaskSampler::renew(ProfileCopier& keep) {
  reader_.forget_ids();
  for (std::optional<Pass>* pass : {&pass_, &last_}) {
    if (!*pass) continue;
    Pass renewed{.tick = (*pass)->tick};
    for (auto& [key, row] : (*pass)->rows) {
      row.place.renew(keep);
      row.thread = keep(row.thread);
      renewed.rows[{key.tid, key.interpreter, keep(key.stack), key.wait}] = row;
    }
    for (const StackId parent : (*pass)->parents) renewed.parents.insert(keep(parent));
    *pass = std::move(renewed);
  }
  for (auto* sightings : {&sightings_, &earlier_sightings_}) {
    for (auto& [frame, sighting] : *sightings) {
      sighting.coroutine = keep(sighting.coroutine);
      sighting.place.renew(keep);
    }
  }
  for (auto& [function, coroutine] : std::exchange(coroutines_, {})) {
    if (!keep.has_copied(function)) continue;
    coroutine.id = keep(coroutine.id);
    if (coroutine.place) coroutine.place->renew(keep);
    coroutines_[keep(function)] = coroutine;
  }
}

}  // namespace truestack
