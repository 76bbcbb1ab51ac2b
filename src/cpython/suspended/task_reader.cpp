#include "cpython/suspended/task_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "os/self/clock.h"

namespace truestack {
namespace {

// The more are read at once, the longer each has to stand still.
constexpr size_t kChainsAtOnce = 32;
constexpr int kRetries = 3;
constexpr size_t kMaxAncestors = 128;
constexpr int64_t kNoticeableAbsenceNs = 100 * kMicrosecond;

// It grows while we are kept off the CPUs.
int64_t absence_ns() { return now_ns() - own_cpu_ns(); }

// Empty for a greenlet's frame, which has no step.
std::vector<Range> extents_of_frames(const TaskChain& chain) {
  std::vector<Range> extents;
  auto step = chain.steps.begin();
  for (const PythonFrame& frame : chain.frames) {
    while (step != chain.steps.end() && step->code == Address::Null) ++step;
    const bool has_step = step != chain.steps.end() && step->extent.contains(frame.address);
    extents.push_back(has_step ? step++->extent : Range());
  }
  return extents;
}

}  // namespace

TaskReader::TaskReader(const Runtime& runtime, Memory& memory)
    : layout_(runtime.layout),
      memory_(memory),
      objects_(layout_, memory),
      codes_(layout_, memory, objects_),
      kinds_(layout_, memory, objects_),
      modules_(layout_, memory, objects_),
      greenlet_layout_(layout_, memory, objects_),
      greenlet_reader_(layout_, memory, objects_, codes_, greenlet_layout_),
      greenlets_(layout_, memory, modules_, kinds_, greenlet_layout_, greenlet_reader_),
      list_(layout_, memory, objects_, modules_),
      links_(layout_, memory, objects_, kinds_),
      chain_reader_(layout_, memory, objects_, kinds_, codes_, greenlet_reader_) {}

std::vector<AsyncTask> TaskReader::read_all(std::span<const PythonThread> threads) {
  begin(threads);
  return read_some(SIZE_MAX).tasks;
}

void TaskReader::begin(std::span<const PythonThread> threads) {
  greenlets_.begin(threads);
  if (reads_coroutines()) list_.begin(threads);
}

bool TaskReader::misses_coroutines(std::span<const PythonThread> threads) {
  return !reads_coroutines() && !threads.empty() &&
         (modules_.find(threads[0].interpreter, "asyncio") != Address::Null ||
          modules_.find(threads[0].interpreter, "trio") != Address::Null);
}

std::vector<std::string> TaskReader::omissions() const {
  // Any process may have a few pages there, on their way somewhere else.
  constexpr size_t kNotableBytes = 1024 * 1024;
  std::vector<std::string> sentences;
  if (const auto obstacle = greenlet_layout_.obstacle())
    sentences.push_back("greenlets are missing, because " + *obstacle);
  if (const auto& obstacle = greenlets_.obstacle())
    sentences.push_back("greenlets are missing, because " + *obstacle);
  if (greenlets_.swapped_bytes() >= kNotableBytes) {
    sentences.emplace_back(
        "greenlets may be missing, because a part of the heap is swapped out and was left there.");
  }
  if (list_.has_met_unknown_trio()) {
    sentences.emplace_back(
        "Trio's tasks are missing, because this Trio has a layout that truestack doesn't know. "
        "Upgrade Trio and truestack.");
  }
  return sentences;
}

const TaskReader::Batch& TaskReader::read_some(size_t count) {
  batch_.tasks.clear();
  relations_.clear();
  indices_.clear();
  group_frames_.clear();
  wanted_.clear();
  const int64_t absence = absence_ns();
  codes_.begin_sample();
  greenlets_.take(count, batch_.tasks);
  relations_.resize(batch_.tasks.size());
  list_.take(count, wanted_);
  for (const Address task : wanted_) indices_.try_emplace(task);
  add_tasks(wanted_);
  batch_.listed = batch_.tasks.size();

  // Ancestors are read now, though other batches list them: by then they may await something else.
  for (size_t depth = 0, done = 0; depth < kMaxAncestors && done < relations_.size(); ++depth) {
    wanted_.clear();
    for (; done < relations_.size(); ++done) {
      const Address parent = relations_[done].link.task;
      if (parent != Address::Null && indices_.try_emplace(parent).second) wanted_.push_back(parent);
    }
    add_tasks(wanted_);
  }
  if (absence_ns() - absence > kNoticeableAbsenceNs) confirm_links(0);
  for (size_t i = 0; i < relations_.size(); ++i) attach(i);
  return batch_;
}

void TaskReader::add_tasks(std::span<const Address> addresses) {
  while (!addresses.empty()) {
    chains_.resize(std::min(addresses.size(), kChainsAtOnce));
    for (size_t i = 0; i < chains_.size(); ++i) chains_[i].task = addresses[i];
    addresses = addresses.subspan(chains_.size());
    chain_reader_.read(chains_);
    for (TaskChain& chain : chains_) retry(chain);
    const size_t first = relations_.size();
    links_.forget();
    for (const TaskChain& chain : chains_) {
      if (chain.state != TaskState::Finished) add_task(chain);
    }
    confirm_links(first);
  }
}

// A link was found after its task was read, and may be that of the task's successor.
void TaskReader::confirm_links(size_t first) {
  const auto each_linked = [&](auto visit) {
    for (size_t i = first; i < relations_.size(); ++i) {
      const Identity& identity = relations_[i].identity;
      if (relations_[i].link.task == Address::Null || identity.code == Address::Null) continue;
      visit(i,
            Range{batch_.tasks[i].address,
                  static_cast<size_t>(layout_.task_coroutine + kPointerSize)},
            Range{identity.coroutine + layout_.generator_frame + layout_.frame_code, kPointerSize});
    }
  };
  snapshot_.clear();
  each_linked([&](size_t, Range task, Range code) {
    snapshot_.plan(task);
    snapshot_.plan(code);
  });
  snapshot_.fetch(memory_);
  each_linked([&](size_t i, Range task, Range code) {
    const View bytes = snapshot_.find(task);
    const Identity now{bytes.pointer(layout_.task_coroutine),
                       Address{snapshot_.find(code).get<uint64_t>(0) & ~layout_.reference_tags},
                       bytes.pointer(layout_.future_first_callback)};
    if (now == relations_[i].identity) return;
    relations_[i].link = {};
    batch_.tasks[i].has_lost_parent = true;
  });
}

// Busy tasks tear most often, so one that was suspended stays so, whatever a retry finds.
void TaskReader::retry(TaskChain& chain) {
  for (int i = 0; i < kRetries && chain.is_torn && chain.state != TaskState::Running; ++i) {
    TaskChain again{.task = chain.task};
    chain_reader_.read({&again, 1});
    if (again.state == TaskState::Finished || again.coroutine != chain.coroutine) break;
    if (!again.is_torn && again.state != TaskState::Running) chain = std::move(again);
  }
}

void TaskReader::add_task(const TaskChain& chain) {
  const bool is_running = chain.state == TaskState::Running;
  if (is_running && chain.frames.empty()) return;
  // Through this task of Trio's own, other threads call into the loop.
  if (!chain.frames.empty() &&
      chain.frames[0].code->code.file().ends_with("trio/_core/_entry_queue.py"))
    return;

  AsyncTask task{chain.task, chain.state, chain.kind};
  if (const PythonThread* thread = list_.thread_of(chain.loop)) {
    task.tid = thread->tid;
    task.interpreter = thread->interpreter.id;
  }
  Relations relations{.link = link_of(chain)};
  if (!chain.is_python && !chain.steps.empty())
    relations.identity = {chain.coroutine, chain.steps[0].code, chain.callbacks.first};
  if (is_running || chain.is_torn) {
    if (!chain.frames.empty())
      task.frames.push_back({&chain.frames[0].code->code, -1, chain.frames[0].address});
    if (!is_running) task.frames.push_back({.marker = kUnsureMarker});
  } else {
    for (const PythonFrame& frame : chain.frames)
      task.frames.push_back({&frame.code->code, frame.shown_unit(), frame.address});
    if (chain.is_cut) task.frames.push_back({.marker = kUnsureMarker});
    if (task.frames.empty()) task.frames.push_back({.marker = kOpaqueCoroutineMarker});
    relations.extents = extents_of_frames(chain);
    relations.awaited = chain.awaited;
  }
  indices_[chain.task] = batch_.tasks.size();
  batch_.tasks.push_back(std::move(task));
  relations_.push_back(std::move(relations));
}

TaskLink TaskReader::link_of(const TaskChain& chain) {
  if (chain.kind == TaskKind::Trio) return links_.of_nursery(chain.nursery);
  const TaskLink link = links_.find(chain.task, chain.callbacks);
  if (link.task != Address::Null || kinds_.of(chain.declared_by) != ObjectKind::Task) return link;
  return {chain.declared_by};
}

void TaskReader::attach(size_t child) {
  const TaskLink& link = relations_[child].link;
  if (link.task == Address::Null) return;
  AsyncTask& task = batch_.tasks[child];
  task.has_lost_parent = link.group == Address::Null;  // a group's task may have finished
  const auto found = indices_.find(link.task);
  if (found == indices_.end() || !found->second) return;
  const size_t parent = *found->second;

  // Tasks that await each other have no first.
  size_t depth = 0;
  for (std::optional<size_t> at = parent; at; at = batch_.tasks[*at].parent) {
    if (at == child) task.has_lost_parent = false;
    if (at == child || ++depth > kMaxAncestors) return;
  }
  const Relations& relations = relations_[parent];
  size_t frames = batch_.tasks[parent].frames.size();
  bool is_awaited = false;
  if (relations.extents.empty()) {
    frames = 1;  // where it is in its coroutine is not known
  } else if (link.group != Address::Null && link.through != relations.awaited) {
    frames = frames_up_to_group(relations, link.group);
  } else if (link.through != Address::Null && link.through != relations.awaited) {
    return;
  } else {
    is_awaited = true;
  }
  task.is_awaited = is_awaited;
  task.has_lost_parent = false;
  task.parent = parent;
  task.parent_frames = frames;
}

// The parent is still inside the `async with`, and what it awaits there has nothing to do with the
// group's tasks. Its frames count up to the first that has the group in a variable.
size_t TaskReader::frames_up_to_group(const Relations& parent, Address group) {
  const auto [entry, is_new] = group_frames_.try_emplace(group, 1);
  for (size_t i = 0; is_new && i < parent.extents.size(); ++i) {
    std::vector<uint64_t> words(parent.extents[i].size / sizeof(uint64_t));
    memory_.read({parent.extents[i].start, words.size() * sizeof(uint64_t)}, words.data());
    if (std::ranges::any_of(words, [&](uint64_t word) {
          return (word & ~layout_.reference_tags) == value_of(group);
        }))
      return entry->second = i + 1;
  }
  return entry->second;
}

std::string TaskReader::name_of(const AsyncTask& task) {
  if (task.kind == TaskKind::Greenlet) {
    // gevent's have a name once it is set or asked for.
    if (auto text = objects_.string(objects_.instance_attribute(task.address, "name")))
      return std::move(text->text);
    const Address body = greenlet_layout_.body_of(task.address);
    return memory_.pointer(body) == greenlet_layout_.main_class()
               ? "main greenlet"
               : fmt::format("greenlet {:#x}", value_of(task.address));
  }
  Address name{};
  if (task.kind == TaskKind::Trio) {
    name = memory_.pointer(task.address + kinds_.trio().name);
  } else if (kinds_.of(task.address) == ObjectKind::Task) {
    name = memory_.pointer(task.address + layout_.task_name);
  } else {
    name = objects_.instance_attribute(task.address, "_name");
  }
  if (auto text = objects_.string(name)) return std::move(text->text);
  // From 3.12 the number becomes a string only when the name is asked for.
  const auto number = objects_.unsigned_int(name);
  return number ? "Task-" + std::to_string(*number) : "";
}

}  // namespace truestack
