#include "record/task_sampler.h"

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

// A program may make new coroutine functions without end.
constexpr size_t kManyCoroutines = 4096;

}  // namespace

TaskSampler::TaskSampler(Recording& recording, PythonProcess& python, Memory& memory,
                         ThreadFinder find_thread)
    : recording_(recording),
      interner_(recording.interner),
      find_thread_(std::move(find_thread)),
      threads_(python.threads()),
      version_(python.runtime().version),
      reader_(python.runtime(), memory),
      random_(static_cast<uint32_t>(now_ns())) {
  interner_.expect_tasks();
}

void TaskSampler::note_omissions() {
  constexpr size_t kMostSentences = 8;
  for (std::string& sentence : reader_.omissions()) {
    if (recording_.task_omissions.size() < kMostSentences)
      recording_.task_omissions.insert(std::move(sentence));
  }
  if (!reader_.misses_coroutines(threads_.all())) return;
  recording_.warn_once(
      {"{} needs Python 3.11 or later for asyncio and Trio, so their tasks in Python {} were not "
       "recorded.",
       setting("tasks"), version_.text()});
}

void TaskSampler::set_has_tasks(bool has_tasks) {
  if (std::exchange(has_tasks_, has_tasks) != has_tasks)
    recording_.task_readers += has_tasks ? 1 : -1;
}

void TaskSampler::read_ahead() {
  const int64_t start = own_cpu_ns();
  if (!pass_) begin_pass();
  while (!reader_.is_done()) read_batch();
  pass_cost_ns_ += own_cpu_ns() - start;
  end_pass();
}

void TaskSampler::advance(uint64_t tick) {
  tick_ = tick;
  if (!written_until_) written_until_ = tick_;
  const int64_t slice_ns = std::min(recording_.options.period_ns / kPartsOfTick, kLongestSliceNs);
  const int64_t share_ns = std::max<int64_t>(1, slice_ns / std::max(recording_.task_readers, 1));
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
      end_pass();
    } else if (cost > slice_ns) {
      batch_size_ = std::max(batch_size_ / 2, kSmallestBatch);
    } else if (cost < slice_ns / 2) {
      batch_size_ = std::min(batch_size_ + batch_size_ / 2, kLargestBatch);
    }
  }
}

void TaskSampler::finish() {
  // A recording that is shorter than one pass would otherwise have no tasks at all.
  if (pass_ && !last_) read_ahead();
  write_last_pass(tick_ + 1);
  pass_.reset();
  last_.reset();
}

void TaskSampler::begin_pass() {
  pass_.emplace().tick = tick_;
  pass_cost_ns_ = 0;
  earlier_sightings_.swap(sightings_);
  sightings_.clear();
  if (coroutines_.size() > kManyCoroutines) {
    std::erase_if(coroutines_, [](const auto& entry) { return !entry.second.is_recent; });
    for (auto& [key, coroutine] : coroutines_) coroutine.is_recent = false;
  }
  reader_.begin(threads_.all());
}

void TaskSampler::read_batch() {
  const TaskReader::Batch& batch = reader_.read_some(batch_size_);
  places_.assign(batch.tasks.size(), std::nullopt);
  for (size_t i = 0; i < batch.listed; ++i) {
    const AsyncTask& task = batch.tasks[i];
    if (task.tid == 0) continue;  // its loop has stopped, or was inherited through a fork
    if (task.kind == TaskKind::Greenlet && task.state == TaskState::Running) continue;
    const TaskPlace& place = place_in_batch(batch, i);
    note_sighting(task, place);
    if (task.state == TaskState::Running) continue;
    Row& row = pass_->rows[{task.tid, task.interpreter, interner_.push(place.parents, task.frames),
                            task.state == TaskState::Ready ? WaitReason::Cpu : WaitReason::Other}];
    ++row.count;
    row.place = place;
  }
}

const TaskPlace& TaskSampler::place_in_batch(const TaskReader::Batch& batch, size_t index) {
  std::vector<size_t> unplaced;
  for (std::optional<size_t> at = index; at && !places_[*at]; at = batch.tasks[*at].parent)
    unplaced.push_back(*at);
  for (; !unplaced.empty(); unplaced.pop_back()) {
    const AsyncTask& task = batch.tasks[unplaced.back()];
    TaskPlace place{.task = coroutine_of(task.frames[0]).row};
    if (task.parent) {
      const TaskPlace& outer = *places_[*task.parent];
      const std::span frames(batch.tasks[*task.parent].frames);
      const Held<StackId> parent = interner_.push(outer.parents, frames.first(task.parent_frames));
      if (task.is_awaited) pass_->parents.insert(parent);
      place.parents = interner_.push(parent, kTaskMarker);
      place.parent_task = outer.task;
    } else if (task.has_lost_parent) {
      place.parents = interner_.push(interner_.push({}, kTruncatedMarker), kTaskMarker);
    }
    places_[unplaced.back()] = place;
  }
  return *places_[index];
}

void TaskSampler::end_pass() {
  const uint64_t first_tick = pass_->tick;
  pass_->tick = (first_tick + tick_) / 2;
  if (last_) write_last_pass((last_->tick + pass_->tick + 1) / 2);
  last_ = std::exchange(pass_, std::nullopt);
  for (auto& [key, row] : last_->rows) row.thread = find_thread_(key.tid);
  set_has_tasks(!sightings_.empty() || !last_->rows.empty());
  note_omissions();

  // Gaps vary at random, so that a periodic program can't fall into step.
  const int64_t gap_ns =
      std::max(kShortestGapNs, pass_cost_ns_ * kPartsOfCpu * std::max(recording_.task_readers, 1));
  const double ticks = std::uniform_real_distribution(0.5, 1.5)(random_) *
                       static_cast<double>(gap_ns) /
                       static_cast<double>(recording_.options.period_ns);
  next_pass_tick_ = first_tick + static_cast<uint64_t>(std::ceil(ticks));
}

void TaskSampler::write_last_pass(uint64_t end) {
  if (!last_ || !written_until_ || end <= *written_until_) return;
  const uint64_t ticks = end - std::exchange(*written_until_, end);
  for (const auto& [key, row] : last_->rows) {
    const bool awaits_tasks = key.wait == WaitReason::Other && last_->parents.contains(key.stack);
    Sample sample{.time_ns = static_cast<int64_t>(last_->tick) * recording_.options.period_ns,
                  .count = row.count,
                  .weight = static_cast<double>(row.count * ticks),
                  .interpreter = key.interpreter,
                  .wait = awaits_tasks ? WaitReason::Child : key.wait};
    if (const Held<ThreadId> thread = row.thread ? row.thread : find_thread_(key.tid))
      interner_.write(sample, thread, key.stack, row.place);
  }
}

TaskSampler::Coroutine& TaskSampler::coroutine_of(const TaskFrame& frame) {
  Coroutine& coroutine = coroutines_[frame.function_key()];
  if (!coroutine.row) coroutine.row = interner_.add_task(frame.name());
  coroutine.is_recent = true;
  return coroutine;
}

void TaskSampler::note_sighting(const AsyncTask& task, const TaskPlace& place) {
  const TaskFrame& root = task.frames[0];
  if (root.address == Address::Null) return;
  const uint64_t function = root.function_key();
  const auto earlier = earlier_sightings_.find(root.address);
  sightings_[root.address] = {function, place,
                              earlier != earlier_sightings_.end() &&
                                  earlier->second.coroutine == function &&
                                  earlier->second.place.parents == place.parents};
  // Any task is without a parent for a moment, between its creation and being awaited.
  if (task.has_lost_parent || (!task.parent && task.state != TaskState::Waiting)) return;
  Coroutine& coroutine = coroutine_of(root);
  if (!coroutine.place) coroutine.place = place;
  if (coroutine.place->parents != place.parents) coroutine.has_other_places = true;
}

const TaskSampler::Sighting* TaskSampler::sighting_of(const TaskFrame& frame) const {
  for (const auto* sightings : {&sightings_, &earlier_sightings_}) {
    const auto found = sightings->find(frame.address);
    if (found != sightings->end() && found->second.coroutine == frame.function_key())
      return &found->second;
  }
  return nullptr;
}

// A short task may start and end between two passes, and leave its address to another.
TaskPlace TaskSampler::place_of(const TaskFrame& frame) {
  const Sighting* sighting = sighting_of(frame);
  if (sighting != nullptr && sighting->is_repeated) return sighting->place;
  const Coroutine& kind = coroutine_of(frame);
  return kind.place && !kind.has_other_places ? *kind.place : TaskPlace{.task = kind.row};
}

}  // namespace truestack
