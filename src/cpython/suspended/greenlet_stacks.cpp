#include "cpython/suspended/greenlet_stacks.h"

#include <algorithm>

#include "cpython/outside/thread_copy.h"

namespace truestack {
namespace {

constexpr size_t kMostGreenletFrames = 2048;
constexpr int kGreenletRetries = 3;

bool is_same_place(const PythonFrame& a, const PythonFrame& b) {
  return a.address == b.address && a.code_address == b.code_address && a.position == b.position;
}

bool is_same_stack(const GreenletStack& a, const GreenletStack& b) {
  return a.object == b.object && a.state == b.state && a.handler == b.handler &&
         a.is_torn == b.is_torn && std::ranges::equal(a.frames, b.frames, is_same_place);
}

}  // namespace

View GreenletReader::load(Range range) {
  if (const View known = snapshot_.find(range)) return known;
  loaded_.push_back(range);
  return snapshot_.load(memory_, range);
}

// All greenlets go one link further with each system call. From 3.11, most frames lie just before
// the top one.
void GreenletReader::prefetch(std::span<const GreenletStack> stacks) {
  const auto each_body = [&](auto plan_more) {
    const size_t planned = loaded_.size();
    for (const GreenletStack& stack : stacks) plan_more(snapshot_.find({stack.body, fields_.size}));
    for (const Range& range : std::span(loaded_).subspan(planned)) snapshot_.plan(range);
    snapshot_.fetch(memory_);
  };
  const auto header_bytes = static_cast<size_t>(greenlets_.body_offset() + kPointerSize);
  snapshot_.clear();
  loaded_.clear();
  for (const GreenletStack& stack : stacks)
    snapshot_.plan(loaded_.emplace_back(Range{stack.body, fields_.size}));
  snapshot_.fetch(memory_);
  each_body([&](View body) {
    if (body.pointer(fields_.stack_start) == Address::Null) return;
    loaded_.push_back({body.pointer(fields_.object), header_bytes});
    if (const Address top = body.pointer(fields_.top_frame); top != Address::Null)
      loaded_.push_back({top, layout_.heap_frames ? layout_.frame_size : header_bytes});
  });
  if (layout_.heap_frames) return;
  each_body([&](View body) {
    const Address top = snapshot_.find({body.pointer(fields_.top_frame), header_bytes})
                            .pointer(layout_.frame_of_object);
    const size_t before = value_of(top) % kPageBytes;
    if (top != Address::Null) loaded_.push_back({top + -before, before + layout_.frame_size});
  });
}

// Null if it is no frame.
Address GreenletReader::top_frame(View body) {
  const Address object = body.pointer(fields_.top_frame);
  const View header = load({object, static_cast<size_t>(layout_.object_body + 2 * kPointerSize)});
  const Address type = header.pointer(layout_.object_type);
  // A compiler such as Nuitka has a subclass.
  if (type != frame_type_ && objects_.type_name(type).ends_with("frame")) frame_type_ = type;
  if (type == Address::Null || type != frame_type_) return Address::Null;
  return layout_.heap_frames ? object : header.pointer(layout_.frame_of_object);
}

void GreenletReader::follow_frames(View body, GreenletStack& stack) {
  const Range moved{body.pointer(fields_.stack_start), body.get<size_t>(fields_.stack_copied)};
  Address at = top_frame(body);
  stack.is_torn = at == Address::Null;
  Address milestone{};  // moves at each power of two, so a cycle meets it soon
  while (at != Address::Null && stack.frames.size() < kMostGreenletFrames) {
    // A shim is on the C stack, which another greenlet may be using now.
    const Address place =
        moved.contains(at) ? body.pointer(fields_.stack_copy) + (at - moved.start) : at;
    const auto frame = parse_frame(layout_, at, load({place, layout_.frame_size}));
    stack.is_torn = !frame || at == milestone;
    if (stack.is_torn) return;
    stack.frames.push_back(*frame);
    if (std::has_single_bit(stack.frames.size())) milestone = at;
    const bool is_cut = stack.frames.size() == 1 && fields_.second_frame != kAbsent;
    at = is_cut ? body.pointer(fields_.second_frame) : frame->previous;
  }
  stack.is_truncated = at != Address::Null;
  std::ranges::reverse(stack.frames);
}

GreenletStack GreenletReader::look_at(Address address) {
  GreenletStack stack{.body = address};
  const View body = load({address, fields_.size});
  const bool is_main = body.pointer(0) == greenlets_.main_class();
  if ((!is_main && body.pointer(0) != greenlets_.user_class()) ||
      body.pointer(fields_.stack_start) == Address::Null)
    return stack;
  stack.object = body.pointer(fields_.object);
  const View object =
      load({stack.object, static_cast<size_t>(greenlets_.body_offset() + kPointerSize)});
  if (object.pointer(greenlets_.body_offset()) != address) return stack;
  stack.type = object.pointer(layout_.object_type);
  if (!is_main) stack.main = body.pointer(fields_.main);
  stack.handler = body.pointer(fields_.handler);
  stack.state = stack.handler == Address::Null ? TaskState::Running : TaskState::Waiting;
  if (stack.state == TaskState::Waiting && body.pointer(fields_.top_frame) != Address::Null)
    follow_frames(body, stack);
  return stack;
}

void GreenletReader::resolve_frames(std::span<GreenletStack> stacks) {
  entries_.clear();
  for (const GreenletStack& stack : stacks) {
    for (const PythonFrame& frame : stack.frames) {
      if (frame.owner == FrameOwner::Shim) continue;
      if (CodeCache::Entry* entry = codes_.get(frame.code_address)) entries_.push_back(entry);
    }
  }
  codes_.verify(entries_);
  for (GreenletStack& stack : stacks) {
    for (PythonFrame& frame : stack.frames)
      stack.is_torn = !resolve(frame, layout_, codes_) || stack.is_torn;
  }
}

void GreenletReader::read_once(std::span<GreenletStack> stacks) {
  prefetch(stacks);
  for (GreenletStack& stack : stacks) stack = look_at(stack.body);
  resolve_frames(stacks);

  // Backwards, so that a body is read both before and after its frames.
  snapshot_.clear();
  for (size_t i = loaded_.size(); i-- > 0;) snapshot_.plan(loaded_[i]);
  snapshot_.fetch(memory_);
  for (size_t i = stacks.size(); i-- > 0;) {
    GreenletStack& stack = stacks[i];
    if (stack.state != TaskState::Waiting) continue;
    if (!stack.is_torn) stack.is_torn = !is_same_stack(stack, look_at(stack.body));
    if (stack.is_torn) stack.frames.clear();
    std::erase_if(stack.frames, [](const PythonFrame& frame) { return !frame.is_visible(); });
  }
}

// Busy ones tear most often, so one that was suspended stays so, whatever a retry finds.
void GreenletReader::read(std::span<GreenletStack> stacks) {
  const GreenletFields* fields = nullptr;
  for (const GreenletStack& stack : stacks) {
    if (fields == nullptr) fields = greenlets_.learn_from(stack.body);
  }
  if (fields == nullptr) return;
  fields_ = *fields;
  read_once(stacks);
  for (GreenletStack& stack : stacks) {
    for (int i = 0; i < kGreenletRetries && stack.is_torn; ++i) {
      GreenletStack again{.body = stack.body};
      read_once({&again, 1});
      if (again.object != stack.object) break;
      if (!again.is_torn && again.state == TaskState::Waiting) stack = std::move(again);
    }
  }
}

std::vector<PythonFrame> GreenletReader::frames_of(Address object) {
  GreenletStack stack{.body = greenlets_.body_of(object)};
  read({&stack, 1});
  return stack.is_truncated ? std::vector<PythonFrame>() : std::move(stack.frames);
}

bool GreenletReader::has_live_thread(Address main_body) {
  return memory_.pointer(main_body + fields_.thread) != Address::Null;
}

}  // namespace truestack
