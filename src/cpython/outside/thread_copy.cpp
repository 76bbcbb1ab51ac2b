#include "cpython/outside/thread_copy.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxChunks = 4096;
constexpr size_t kMaxStackBytes = 64 * 1024 * 1024;

// Frames that are near each other in a stack tend to be near each other in memory.
Range whole_pages(Range range) {
  const size_t before = value_of(range.start) % kPageBytes;
  return {range.start + -before, (before + range.size + kPageBytes - 1) / kPageBytes * kPageBytes};
}

Range gil_range(const Layout& layout, const PythonThread& thread) {
  if (layout.thread_attachment != kAbsent)
    return {thread.address + layout.thread_attachment, sizeof kAttached};
  return {thread.interpreter.gil,
          static_cast<size_t>(std::max(layout.gil_holder, layout.gil_locked) + kPointerSize)};
}

Range collector_range(const Layout& layout, const PythonThread& thread) {
  return {thread.interpreter.collector + layout.gc_collecting,
          static_cast<size_t>(std::clamp(layout.gc_frame - layout.gc_collecting, 0, 1024) +
                              kPointerSize)};
}

}  // namespace

bool holds_gil(const Layout& layout, Memory& memory, const PythonThread& thread) {
  const std::string bytes = memory.bytes(gil_range(layout, thread)).value_or("");
  const View gil(bytes);
  if (layout.thread_attachment != kAbsent) return gil.get<int32_t>(0) == kAttached;
  return gil.get<int32_t>(layout.gil_locked) == 1 &&
         gil.pointer(layout.gil_holder) == thread.address;
}

std::optional<PythonFrame> parse_frame(const Layout& layout, Address address, View bytes) {
  if (!bytes) return std::nullopt;
  const auto reference = [&](int32_t field) {
    return Address{bytes.get<uint64_t>(field) & ~layout.reference_tags};
  };
  PythonFrame frame{.address = address,
                    .previous = bytes.pointer(layout.frame_previous),
                    .code_address = reference(layout.frame_code)};
  if (layout.heap_frames) {
    frame.owner = FrameOwner::Generator;
    frame.position = Address{bytes.get<uint32_t>(layout.frame_position)};
    frame.is_executing = bytes.get<int8_t>(layout.frame_executing) == layout.executing_value;
    return frame;
  }
  const int32_t owner = bytes.get<uint8_t>(layout.frame_owner);
  if (owner == layout.owned_by_generator) {
    frame.owner = FrameOwner::Generator;
  } else if (layout.first_shim_owner != kAbsent && owner >= layout.first_shim_owner &&
             owner <= layout.first_shim_owner + 1) {
    frame.owner = FrameOwner::Shim;
  } else if (owner != layout.owned_by_thread) {
    return std::nullopt;
  }
  const auto depth = bytes.get<int32_t>(layout.frame_stack_depth);
  frame.is_executing = depth == -1;
  frame.stack_top = layout.frame_stack_depth == kAbsent
                        ? bytes.pointer(layout.frame_stack_pointer)
                        : address + layout.frame_locals + depth * kPointerSize;
  frame.function = reference(layout.frame_function);
  frame.position = bytes.pointer(layout.frame_position);
  frame.bytecode_copy = bytes.get<uint32_t>(layout.frame_bytecode_copy);
  frame.entered_from_c = bytes.get<uint8_t>(layout.frame_is_entry) != 0;
  return frame;
}

// From 3.14 a frame that has been torn down also loses its code, and doesn't even resolve.
bool has_returned(const PythonFrame& frame, const Layout& layout) {
  return !frame.is_executing && layout.is_return[frame.code->code.opcode_at(frame.unit)];
}

Snapshot& ThreadCopy::plan(const PythonThread& thread, Footprint& footprint, Plan plan) {
  late_reads_left_ = SIZE_MAX;
  thread_ = thread;
  planned_.clear();
  late_.clear();
  needed_.clear();
  standing_.clear();
  if (plan.with_locks) {
    standing_.push_back(collector_range(layout_, thread));
    if (layout_.thread_attachment == kAbsent) standing_.push_back(gil_range(layout_, thread));
    if (layout_.interpreter_stopper != kAbsent)
      standing_.push_back({thread.interpreter.address + layout_.interpreter_stopper, kPointerSize});
    if (layout_.interpreter_executors != kAbsent) {
      standing_.push_back(
          {thread.interpreter.address + layout_.interpreter_executors, kPointerSize});
    }
    planned_.plan_merged(standing_);
  }
  planned_.plan(standing_.emplace_back(Range{thread.address, layout_.thread_size}));
  if (!plan.chunks_first) planned_.plan_merged(footprint.extras);
  for (const Chunk& chunk :
       std::span(footprint.chunks).first(plan.with_chunks ? footprint.chunks.size() : 0)) {
    planned_.plan(
        {chunk.whole.start,
         std::min(chunk.whole.size, chunk.frames.end() - chunk.whole.start + plan.spare_bytes)});
  }
  if (plan.chunks_first) planned_.plan_merged(footprint.extras);
  return planned_;
}

View ThreadCopy::get(Range range, bool remember) {
  View bytes = planned_.find(range);
  if (!bytes) bytes = late_.find(range);
  if (!bytes && range.start != Address::Null && late_reads_left_ != 0) {
    --late_reads_left_;
    late_.load(memory_, whole_pages(range));
    bytes = late_.find(range);
  }
  const auto has_it = [&](Range each) { return each.contains(range); };
  if (bytes && remember && std::ranges::none_of(standing_, has_it)) needed_.push_back(range);
  return bytes;
}

bool ThreadCopy::is_gone() const {
  const View bytes = state();
  const Range& borrower = thread_.borrowers_stack;
  if (borrower.size != 0 && !borrower.contains(bytes.pointer(layout_.thread_c_stack))) return true;
  return bytes.pointer(layout_.thread_interpreter) != thread_.interpreter.address ||
         bytes.get<uint64_t>(layout_.thread_serial) != thread_.serial ||
         bytes.pointer(layout_.thread_pthread) != thread_.pthread;
}

Address ThreadCopy::top_frame() {
  if (layout_.thread_cframe == kAbsent) return state().pointer(layout_.thread_frame);
  return get({state().pointer(layout_.thread_cframe) + layout_.cframe_frame, kPointerSize})
      .pointer(0);
}

bool ThreadCopy::read_chunks(std::vector<Chunk>& chunks) {
  chunks.clear();
  size_t total = 0;
  for (Address address = state().pointer(layout_.thread_chunk); address != Address::Null;) {
    const View header = get({address, static_cast<size_t>(layout_.chunk_data)}, false);
    const Address previous = header.pointer(layout_.chunk_previous);
    const Address data = address + layout_.chunk_data;
    // CPython leaves the first slot of the oldest chunk empty.
    const Address first = previous == Address::Null ? data + kPointerSize : data;
    const Address end = chunks.empty()
                            ? end_of_chunk_frames()
                            : data + header.get<uint64_t>(layout_.chunk_used_slots) * kPointerSize;
    const Chunk chunk{{address, header.get<size_t>(layout_.chunk_size)}, {first, end - first}};
    total += chunk.whole.size;
    if (chunk.whole.size < kPageBytes || chunk.whole.size > kMaxStackBytes ||
        total > kMaxStackBytes || chunks.size() == kMaxChunks)
      return false;
    // While a chunk is pushed or popped, the end still points into its neighbour.
    chunks.push_back(chunk.whole.contains(chunk.frames) ? chunk : Chunk{chunk.whole, {first, 0}});
    standing_.push_back(chunk.whole);
    address = previous;
  }
  std::ranges::reverse(chunks);
  return true;
}

std::optional<PythonFrame> ThreadCopy::planned_frame(Address address) const {
  return parse_frame(layout_, address, planned_.find({address, layout_.frame_size}));
}

std::optional<PythonFrame> ThreadCopy::frame_as_it_is_now(Address address) {
  const auto bytes = memory_.bytes({address, layout_.frame_size});
  return bytes ? parse_frame(layout_, address, View(*bytes)) : std::nullopt;
}

std::optional<PythonFrame> ThreadCopy::frame(Address address) {
  const Range range{address, layout_.frame_size};
  auto result = planned_frame(address);
  if (!result) result = parse_frame(layout_, address, get(range, false));
  if (result && result->owner != FrameOwner::Thread) needed_.push_back(range);
  return result;
}

void ThreadCopy::add_extras_to(Footprint& footprint) const {
  footprint.extras.insert(footprint.extras.end(), needed_.begin(), needed_.end());
}

}  // namespace truestack
