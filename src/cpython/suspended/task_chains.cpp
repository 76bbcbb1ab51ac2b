#include "cpython/suspended/task_chains.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxSteps = 1024;
constexpr size_t kMaxChainBytes = 1024 * 1024;  // all of a chain is copied at once, to confirm it
constexpr size_t kUsualObjectBytes = 512;

Address next_of(const TaskChain& chain) {
  return chain.steps.empty() ? chain.coroutine : chain.steps.back().awaited;
}

bool is_suspended_task(const TaskChain& chain) {
  return chain.state == TaskState::Waiting || chain.state == TaskState::Ready;
}

bool is_same_task_as(const TaskChain& chain, const View& task, const Layout& layout) {
  return chain.is_python || (task.pointer(layout.task_coroutine) == chain.coroutine &&
                             task.pointer(layout.task_awaited) == chain.awaited);
}

}  // namespace

Range ChainReader::task_range(Address task) const {
  return {task, static_cast<size_t>(layout_.task_coroutine + kPointerSize)};
}

// An object's size is not known beforehand, and the next page may not be mapped.
Range ChainReader::likely_extent(Address object) const {
  return {object, std::max(std::min(kUsualObjectBytes, rest_of_page(object)),
                           static_cast<size_t>(layout_.object_body))};
}

void ChainReader::read(std::span<TaskChain> chains) {
  snapshot_.clear();
  for (const TaskChain& chain : chains) snapshot_.plan(task_range(chain.task));
  snapshot_.fetch(memory_);
  open_.clear();
  for (TaskChain& chain : chains) {
    read_task(chain);
    if (chain.coroutine != Address::Null) open_.push_back(&chain);
  }
  while (!open_.empty()) {
    snapshot_.clear();
    for (const TaskChain* chain : open_) snapshot_.plan(likely_extent(next_of(*chain)));
    snapshot_.fetch(memory_);
    std::erase_if(open_, [&](TaskChain* chain) { return !go_deeper(*chain); });
  }
  for (TaskChain& chain : chains) settle_state(chain);
  resolve_frames(chains);
  for (TaskChain& chain : chains) add_greenlet_frames(chain);
  confirm(chains);
}

void ChainReader::read_task(TaskChain& chain) {
  const Address task = chain.task;
  chain = {.task = task};
  const View bytes = snapshot_.find(task_range(task));
  // One that is smaller than asyncio's may end where its mapping does.
  const ObjectKind kind =
      bytes ? kinds_.of_type(bytes.pointer(layout_.object_type)) : kinds_.of(task);
  if (kind == ObjectKind::TrioTask) {
    read_trio_task(chain);
  } else if (kind == ObjectKind::Task) {
    chain.loop = bytes.pointer(layout_.future_loop);
    chain.coroutine = bytes.pointer(layout_.task_coroutine);
    chain.awaited = bytes.pointer(layout_.task_awaited);
    chain.declared_by = bytes.pointer(layout_.future_awaited_by);
    chain.callbacks = {bytes.pointer(layout_.future_first_callback),
                       bytes.pointer(layout_.future_other_callbacks)};
  } else if (kind == ObjectKind::PythonTask) {
    chain.is_python = true;
    chain.loop = objects_.instance_attribute(task, "_loop");
    chain.coroutine = objects_.instance_attribute(task, "_coro");
    chain.awaited = objects_.instance_attribute(task, "_fut_waiter");
    if (objects_.is_none(chain.awaited)) chain.awaited = Address::Null;
    chain.callbacks.others = objects_.instance_attribute(task, "_callbacks");
  }
}

void ChainReader::read_trio_task(TaskChain& chain) {
  const TrioFields& fields = kinds_.trio();
  const View bytes = snapshot_.load(memory_, {chain.task, fields.size});
  chain.nursery = bytes.pointer(fields.nursery);
  // Only the runner's own first task has none.
  if (objects_.is_none(chain.nursery)) return;
  chain.kind = TaskKind::Trio;
  chain.is_python = true;
  chain.loop = bytes.pointer(fields.runner);
  chain.coroutine = bytes.pointer(fields.coroutine);
  if (objects_.is_none(bytes.pointer(fields.next_step))) chain.awaited = chain.task;
}

bool ChainReader::go_deeper(TaskChain& chain) {
  const auto step = read_step(next_of(chain));
  if (!step) return false;
  // The step to compare with moves at each power of two, so a cycle meets it soon.
  chain.is_torn =
      !chain.steps.empty() && chain.steps[std::bit_floor(chain.steps.size()) - 1] == *step;
  chain.bytes += step->extent.size;
  chain.is_cut =
      !chain.steps.empty() && (chain.steps.size() == kMaxSteps || chain.bytes > kMaxChainBytes);
  if (chain.is_torn || chain.is_cut) return false;
  chain.steps.push_back(*step);
  return step->awaited != Address::Null;
}

bool ChainReader::is_suspended(const AwaitStep& step) const {
  return step.state >= layout_.generator_created && step.state < layout_.generator_executing;
}

// A generator may have yielded by itself, and then the top of its values is nothing that it awaits.
bool ChainReader::awaits(ObjectKind kind, const AwaitStep& step) {
  if (!is_suspended(step) || step.state == layout_.generator_created) return false;
  if (kind == ObjectKind::Coroutine || step.state != layout_.generator_yielded) return true;
  if (layout_.generator_yielded + 1 != layout_.generator_executing) return false;
  // Where no state says so, the argument of the next instruction, a RESUME, does.
  constexpr uint8_t kAfterYieldFrom = 2;
  return memory_.read<uint8_t>(step.position + 3).value_or(0) >= kAfterYieldFrom;
}

std::optional<AwaitStep> ChainReader::read_step(Address object) {
  const auto load = [&](int64_t size) {
    return snapshot_.load(memory_, {object, static_cast<size_t>(size)});
  };
  const ObjectKind kind = kinds_.of_type(load(layout_.object_body).pointer(layout_.object_type));
  if (kind == ObjectKind::Wrapper) {
    const View bytes = load(layout_.object_body + kPointerSize);
    return AwaitStep{.extent = {object, static_cast<size_t>(layout_.object_body + kPointerSize)},
                     .awaited = bytes.pointer(layout_.object_body)};
  }
  if (kind != ObjectKind::Coroutine && kind != ObjectKind::Generator) return std::nullopt;

  const int64_t frame = layout_.generator_frame;
  const int64_t locals = frame + layout_.frame_locals;
  const View bytes = load(locals);
  if (!bytes) return std::nullopt;
  AwaitStep step{
      .extent = {object, static_cast<size_t>(locals)},
      .code = Address{bytes.get<uint64_t>(frame + layout_.frame_code) & ~layout_.reference_tags},
      .position = bytes.pointer(frame + layout_.frame_position),
      .bytecode_copy = layout_.frame_bytecode_copy == kAbsent
                           ? 0
                           : bytes.get<uint32_t>(frame + layout_.frame_bytecode_copy),
      .state = static_cast<int32_t>(bytes.get<int8_t>(layout_.generator_state)),
  };
  if (!awaits(kind, step)) return step;
  const Address top =
      layout_.frame_stack_depth == kAbsent
          ? bytes.pointer(frame + layout_.frame_stack_pointer)
          : object + locals + bytes.get<int32_t>(frame + layout_.frame_stack_depth) * kPointerSize;
  const auto slot = static_cast<int64_t>(top - object - layout_.awaited_slot * kPointerSize);
  if (slot < locals || std::cmp_greater(slot, kMaxChainBytes)) return step;
  step.extent.size = static_cast<size_t>(slot + kPointerSize);
  step.awaited = Address{load(slot + kPointerSize).get<uint64_t>(slot) & ~layout_.reference_tags};
  return step;
}

void ChainReader::settle_state(TaskChain& chain) const {
  const TaskState suspended =
      chain.awaited == Address::Null ? TaskState::Ready : TaskState::Waiting;
  if (chain.steps.empty() || chain.steps[0].code == Address::Null) {
    // Nothing tells whether a compiled coroutine that awaits nothing has finished.
    if (suspended == TaskState::Waiting) chain.state = suspended;
  } else if (chain.steps[0].state == layout_.generator_executing) {
    chain.state = TaskState::Running;
  } else if (is_suspended(chain.steps[0])) {
    chain.state = suspended;
  }
}

void ChainReader::resolve_frames(std::span<TaskChain> chains) {
  entries_.clear();
  for (TaskChain& chain : chains) {
    if (chain.state == TaskState::Finished) continue;
    for (const AwaitStep& step : chain.steps) {
      if (step.code == Address::Null) continue;
      chain.frames.push_back({.address = step.extent.start + layout_.generator_frame,
                              .code_address = step.code,
                              .position = step.position,
                              .bytecode_copy = step.bytecode_copy,
                              .owner = FrameOwner::Generator});
      if (CodeCache::Entry* entry = codes_.get(step.code)) entries_.push_back(entry);
    }
  }
  codes_.verify(entries_);
  for (TaskChain& chain : chains) {
    const auto bad = std::ranges::find_if_not(
        chain.frames, [&](PythonFrame& frame) { return resolve(frame, layout_, codes_); });
    chain.is_torn = chain.is_torn || bad != chain.frames.end();
    chain.frames.erase(bad, chain.frames.end());
  }
}

// SQLAlchemy runs its synchronous core in a greenlet, whose caller awaits on its behalf.
void ChainReader::add_greenlet_frames(TaskChain& chain) {
  constexpr size_t kMostVariables = 12;
  if (!is_suspended_task(chain) || chain.is_torn) return;
  for (size_t i = chain.frames.size(); i-- > 0;) {
    if (chain.frames[i].code->code.name() != "greenlet_spawn") continue;
    for (size_t slot = 0; slot < kMostVariables; ++slot) {
      const Address place = chain.frames[i].address + layout_.frame_locals + slot * kPointerSize;
      const Address value{value_of(memory_.pointer(place)) & ~layout_.reference_tags};
      if (kinds_.of(value) != ObjectKind::AwaitedGreenlet) continue;
      const std::vector<PythonFrame> frames = greenlets_.frames_of(value);
      if (frames.empty() && greenlets_.can_read()) chain.is_torn = true;
      chain.frames.insert(chain.frames.begin() + static_cast<ptrdiff_t>(i) + 1, frames.begin(),
                          frames.end());
      break;
    }
  }
}

// If the task has ended, what was read as its coroutine may be another that took its address.
bool ChainReader::has_kept_coroutine(const TaskChain& chain) const {
  if (chain.steps.empty() || chain.steps[0].code == Address::Null) return true;
  const View coroutine = snapshot_.find(chain.steps[0].extent);
  const auto code = coroutine.get<uint64_t>(layout_.generator_frame + layout_.frame_code);
  return Address{code & ~layout_.reference_tags} == chain.steps[0].code &&
         (chain.is_python ||
          snapshot_.find(task_range(chain.task)).pointer(layout_.task_coroutine) ==
              chain.coroutine);
}

void ChainReader::confirm(std::span<TaskChain> chains) {
  const auto future_range = [&](const TaskChain& chain) {
    return Range{chain.awaited, static_cast<size_t>(layout_.future_other_callbacks + kPointerSize)};
  };
  snapshot_.clear();
  for (const TaskChain& chain : chains) {
    if (chain.state == TaskState::Finished) continue;
    snapshot_.plan(task_range(chain.task));
    for (const AwaitStep& step : chain.steps) snapshot_.plan(step.extent);
    if (chain.awaited != Address::Null) snapshot_.plan(future_range(chain));
  }
  snapshot_.fetch(memory_);
  const auto is_unchanged = [&](const AwaitStep& step) {
    return (step.code == Address::Null || is_suspended(step)) &&
           read_step(step.extent.start) == step;
  };
  for (TaskChain& chain : chains) {
    if (chain.state == TaskState::Finished) continue;
    if (!has_kept_coroutine(chain)) {
      chain.frames.clear();
      chain.is_torn = true;
    }
    if (!is_suspended_task(chain)) continue;
    const View task = snapshot_.find(task_range(chain.task));
    const bool is_same_task = is_same_task_as(chain, task, layout_);
    if (!is_same_task || !std::ranges::all_of(chain.steps, is_unchanged)) chain.is_torn = true;
    if (chain.awaited == Address::Null) continue;

    // A future that is done has handed its callbacks to the loop.
    const View future = snapshot_.find(future_range(chain));
    const ObjectKind kind = kinds_.of_type(future.pointer(layout_.object_type));
    if ((kind == ObjectKind::Future || kind == ObjectKind::Task) &&
        future.pointer(layout_.future_first_callback) == Address::Null &&
        future.pointer(layout_.future_other_callbacks) == Address::Null)
      chain.state = TaskState::Ready;
  }
}

}  // namespace truestack
