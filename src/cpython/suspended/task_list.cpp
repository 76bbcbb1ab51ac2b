#include "cpython/suspended/task_list.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxListSteps = 4 * 1024 * 1024;  // in one set or ring
constexpr size_t kMaxRegistries = 256;
constexpr int64_t kMaxShift = 128;
constexpr uint32_t kRecentPasses = 16;

// A set is at least this sparse, and an empty slot costs next to nothing.
constexpr size_t kSlotsPerTask = 4;
constexpr size_t kEmptySlotsPerStep = 256;
constexpr size_t kMaxTasksPerCopy = 64 * 1024;

}  // namespace

Address TaskList::find_registry(const Interpreter& interpreter) {
  // While asyncio is being imported, the set is replaced. This module comes after that.
  if (modules_.find(interpreter, "asyncio.unix_events") == Address::Null) return Address::Null;
  const Address module = modules_.find(interpreter, "asyncio.tasks");
  Address weak_set = objects_.instance_attribute(module, "_scheduled_tasks");
  if (weak_set == Address::Null) weak_set = objects_.instance_attribute(module, "_all_tasks");
  return objects_.instance_attribute(weak_set, "data");
}

bool TaskList::is_ring(Address head) {
  constexpr int kAttempts = 3;  // its first task may end between the two reads
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto first = memory_.read<Node>(memory_.pointer(head));
    if (first && first->previous == head) return true;
  }
  return false;
}

// The table that publishes these offsets is in a section that memory alone doesn't lead to. But
// nothing else near them looks like the head of a ring.
void TaskList::add_ring(Address expected, std::optional<int64_t>& shift) {
  for (int64_t distance = 0; distance <= kMaxShift && !shift; distance += kPointerSize) {
    for (const int64_t tried : {distance, -distance}) {
      if (!shift && is_ring(expected + tried)) shift = tried;
    }
  }
  if (shift) sources_.push_back({expected + *shift, Shape::Ring});
}

void TaskList::begin(std::span<const PythonThread> threads) {
  loop_threads_.clear();
  for (const auto& [loop, thread] : loops_) {
    if (thread != nullptr) loop_threads_.push_back(thread->address);
  }
  loops_.clear();
  threads_.assign(threads.begin(), threads.end());
  sources_.clear();
  given_.clear();
  visits_.clear();
  steps_ = slot_ = 0;
  if (registries_.size() > kMaxRegistries) registries_.clear();
  recent_.clear();
  std::erase_if(ages_, [](const auto& entry) { return entry.second >= kRecentPasses; });
  for (auto& [task, age] : ages_) {
    ++age;
    recent_.push_back(task);
  }

  const bool has_rings = layout_.thread_tasks != kAbsent;
  Address last_interpreter{};
  for (const PythonThread& thread : threads_) {
    const Address interpreter = thread.interpreter.address;
    Address& registry = registries_[{interpreter, thread.interpreter.id}];
    const bool is_first = std::exchange(last_interpreter, interpreter) != interpreter;
    if (is_first && registry == Address::Null) registry = find_registry(thread.interpreter);
    if (registry == Address::Null) continue;
    if (is_first) sources_.push_back({registry, Shape::WeakSet});
    if (!has_rings) continue;
    // A thread that ends leaves its tasks to the interpreter.
    if (is_first) add_ring(interpreter + layout_.interpreter_tasks, interpreter_shift_);
    add_ring(thread.address + layout_.thread_tasks, thread_shift_);
  }
  add_runners();
}

void TaskList::add_runners() {
  Address interpreter{};
  bool has_trio = false;
  for (const PythonThread& thread : threads_) {
    if (std::exchange(interpreter, thread.interpreter.address) != thread.interpreter.address)
      has_trio = trio_.is_imported(thread.interpreter);
    if (const auto runner = has_trio ? trio_.find(thread) : std::nullopt) {
      sources_.push_back({runner->tasks, Shape::Set});
      loops_[runner->object] = &thread;
    }
  }
}

void TaskList::take(size_t count, std::vector<Address>& tasks) {
  size_t work = count;
  take_recent(work, tasks);
  while (work != 0 && !sources_.empty()) {
    const Source source = sources_.back();
    const bool has_ended = source.shape == Shape::Ring ? take_from_ring(source.address, work, tasks)
                                                       : take_from_set(source, work, tasks);
    if (!has_ended && steps_ < kMaxListSteps) continue;
    sources_.pop_back();
    visits_.clear();
    steps_ = slot_ = 0;
  }
}

void TaskList::take_recent(size_t& work, std::vector<Address>& tasks) {
  const std::span taken = std::span(recent_).last(std::min(work, recent_.size()));
  std::vector<Node> nodes(taken.size());
  std::vector<Transfer> transfers;
  transfers.reserve(taken.size());
  for (size_t i = 0; i < taken.size(); ++i)
    transfers.push_back({{taken[i] + layout_.task_node, sizeof(Node)}, &nodes[i]});
  memory_.read_all(transfers);
  for (size_t i = 0; i < taken.size(); ++i) {
    // A task clears its links as it leaves the ring.
    if (nodes[i].next != Address::Null) give(taken[i], tasks);
    given_.insert(taken[i]);
  }
  work -= taken.size();
  recent_.resize(recent_.size() - taken.size());
}

void TaskList::give(Address task, std::vector<Address>& tasks) {
  if (task != Address::Null && given_.insert(task).second) tasks.push_back(task);
}

bool TaskList::take_from_set(Source source, size_t& work, std::vector<Address>& tasks) {
  snapshot_.clear();
  const View header = snapshot_.load(
      memory_, {source.address, static_cast<size_t>(layout_.set_table + kPointerSize)});
  const auto mask = header.get<uint64_t>(layout_.set_mask);
  // A table of another size has its keys in other slots.
  if (std::exchange(mask_, mask) != mask) slot_ = 0;
  if (header.get<uint64_t>(layout_.set_used) == 0 || slot_ > mask) return true;

  const size_t count =
      std::min<uint64_t>(mask - slot_, std::max(kEmptySlotsPerStep,
                                                std::min(work, kMaxTasksPerCopy) * kSlotsPerTask)) +
      1;
  const View slots = snapshot_.load(
      memory_,
      {header.pointer(layout_.set_table) + slot_ * sizeof(SetSlot), count * sizeof(SetSlot)});
  if (!slots) return true;
  std::vector<Address> found;
  for (size_t i = 0; i < count && found.size() < work; ++i, ++slot_) {
    const auto slot = slots.get<SetSlot>(static_cast<int64_t>(i * sizeof(SetSlot)));
    if (slot.is_used()) found.push_back(slot.key);
  }
  if (source.shape == Shape::WeakSet) {
    std::vector<Transfer> referents;
    referents.reserve(found.size());
    for (Address& each : found)
      referents.push_back({{std::exchange(each, {}) + layout_.weak_referent, kPointerSize}, &each});
    memory_.read_all(referents);
  }
  for (const Address task : found) give(task, tasks);
  const size_t done = std::max<size_t>(found.size(), 1);
  work -= done;
  steps_ += done;
  return slot_ > mask;
}

// The next node after the last one visited that is still in its place.
Address TaskList::resume_ring(Address head) {
  for (; !visits_.empty(); visits_.pop_back()) {
    const auto node = memory_.read<Node>(visits_.back().node);
    if (node && node->previous == visits_.back().previous) return node->next;
  }
  return memory_.pointer(head);
}

bool TaskList::take_from_ring(Address head, size_t& work, std::vector<Address>& tasks) {
  // A ring that stays broken is gone, with its thread.
  constexpr size_t kStepsPerBreak = kMaxListSteps / 1024;
  --work;
  for (Address at = resume_ring(head); at != head; --work, ++steps_) {
    const Address previous = visits_.empty() ? head : visits_.back().node;
    const auto node = memory_.read<Node>(at);
    if (!node || node->previous != previous) {
      steps_ += kStepsPerBreak;
      return visits_.empty() && !is_ring(head);
    }
    visits_.push_back({at, previous});
    ages_[at + -layout_.task_node] = 0;
    give(at + -layout_.task_node, tasks);
    at = node->next;
    if (work == 0) {
      ++steps_;
      return at == head;
    }
  }
  return true;
}

Address TaskList::running_loop(const PythonThread& thread) {
  if (layout_.thread_loop != kAbsent)
    return memory_.pointer(thread.address + layout_.thread_loop + thread_shift_.value_or(0));
  const Address dict = memory_.pointer(thread.address + layout_.thread_dict);
  if (dict == Address::Null) return dict;
  const Address value = objects_.dict_value(dict, "__asyncio_running_event_loop__");
  if (value == Address::Null || objects_.type_name(objects_.type_of(value)) != "_RunningLoopHolder")
    return value;
  // 3.11 keeps the pid beside the loop, which a forked child inherits but doesn't run.
  const pid_t pid = memory_.read<pid_t>(value + layout_.object_body + kPointerSize).value_or(0);
  return std::ranges::find(threads_, pid, &PythonThread::tid) == threads_.end()
             ? Address::Null
             : memory_.pointer(value + layout_.object_body);
}

const PythonThread* TaskList::thread_of(Address loop) {
  const auto [entry, is_new] = loops_.try_emplace(loop);
  if (!is_new || loop == Address::Null) return entry->second;
  for (const bool had_loop : {true, false}) {
    for (const PythonThread& thread : threads_) {
      if ((std::ranges::count(loop_threads_, thread.address) != 0) == had_loop &&
          running_loop(thread) == loop)
        return entry->second = &thread;
    }
  }
  return nullptr;
}

}  // namespace truestack
