#include "cpython/objects/frame_values.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxVariables = 4096;
constexpr size_t kMaxDepth = 256;
constexpr uint64_t kMaxUnits = 64 * 1024;
constexpr uint8_t kCellOrFree = 0xC0;  // CO_FAST_CELL and CO_FAST_FREE

// The exception table's numbers have six bits a byte, the high ones first.
uint64_t take_table_number(std::string_view& table) {
  uint64_t number = 0;
  for (bool goes_on = true; goes_on && !table.empty(); table.remove_prefix(1)) {
    const auto byte = static_cast<uint8_t>(table.front());
    number = number << 6U | (byte & 0x3FU);
    goes_on = (byte & 0x40U) != 0;
  }
  return number;
}

std::string bytes_at(Heap& heap, Address code, int32_t field) {
  if (field == kAbsent) return "";
  return heap.objects().bytes(heap.field(code, field)).value_or(Content{}).text;
}

}  // namespace

Address Scope::variable(std::string_view name) const {
  // Before 3.11, an argument that is also a cell has two slots, of which the first is empty.
  const auto found = std::ranges::find_if(variables, [&](const Named& each) {
    return each.name == name && each.value != Address::Null;
  });
  return found == variables.end() ? Address::Null : found->value;
}

FrameValues::FrameValues(Heap& heap, Address frame) : heap_(heap), frame_(frame) {
  const Layout& layout = heap.layout();
  const Address code = heap.reference(frame + layout.frame_code);
  if (heap.type_name(code) != "code") return;
  scope_.code = code;
  scope_.globals = heap.field(frame, layout.frame_globals);
  add_variables(layout.code_variables, false);
  if (layout.code_cell_variables == kAbsent) return;
  scope_.first_cell = scope_.variables.size();
  add_variables(layout.code_cell_variables, true);
  add_variables(layout.code_free_variables, true);
}

FrameValues FrameValues::of_generator(Heap& heap, Address generator) {
  const Address place = generator + heap.layout().generator_frame;
  return {heap, heap.layout().heap_frames ? heap.field(place, 0) : place};
}

void FrameValues::add_variables(int32_t names_field, bool are_cells) {
  const Layout& layout = heap_.layout();
  const std::string kinds = bytes_at(heap_, scope_.code, layout.code_variable_kinds);
  for (const Address name :
       heap_.objects().sequence_items(heap_.field(scope_.code, names_field), kMaxVariables)) {
    const size_t slot = scope_.variables.size();
    Address value = heap_.reference(frame_ + layout.frame_locals + slot * kPointerSize);
    const bool may_be_cell = are_cells || (slot < kinds.size() &&
                                           (static_cast<uint8_t>(kinds[slot]) & kCellOrFree) != 0);
    if (may_be_cell && heap_.type_name(value) == "cell")
      value = heap_.field(value, layout.cell_value);
    scope_.variables.push_back({heap_.text(name), value});
  }
}

int64_t FrameValues::unit() const {
  const Layout& layout = heap_.layout();
  Memory& memory = heap_.memory();
  if (layout.heap_frames) {
    return memory.read<int32_t>(frame_ + layout.frame_position).value_or(0) /
           (1 + layout.position_shift);
  }
  Address start = scope_.code + layout.code_instructions;
  if (layout.frame_bytecode_copy != kAbsent) {
    const uint32_t copy = memory.read<uint32_t>(frame_ + layout.frame_bytecode_copy).value_or(0);
    start = heap_.field(heap_.field(scope_.code, layout.code_bytecode_copies),
                        layout.bytecode_copies_entries + copy * kPointerSize);
  }
  return static_cast<int64_t>(heap_.field(frame_, layout.frame_position) - start) / 2;
}

size_t FrameValues::depth_of_handler() const {
  const Layout& layout = heap_.layout();
  if (layout.frame_block_count != kAbsent) {
    const int64_t blocks =
        heap_.memory().read<int32_t>(frame_ + layout.frame_block_count).value_or(0);
    const Address depth = frame_ + layout.frame_block_depth + (blocks - 1) * layout.block_size;
    return blocks > 0 ? heap_.memory().read<uint32_t>(depth).value_or(0) : 0;
  }
  const std::string table = bytes_at(heap_, scope_.code, layout.code_handlers);
  const auto position = static_cast<uint64_t>(unit());
  for (std::string_view rest = table; !rest.empty();) {
    const uint64_t start = take_table_number(rest);
    const uint64_t length = take_table_number(rest);
    take_table_number(rest);  // the handler
    const uint64_t depth = take_table_number(rest) >> 1U;
    if (position - start < length) return depth;
  }
  return 0;
}

std::vector<Address> FrameValues::guarded_values() const {
  return first_values(std::min(depth_of_handler(), kMaxDepth));
}

std::vector<Address> FrameValues::first_values(size_t count) const {
  const Address stack =
      frame_ + heap_.layout().frame_locals + scope_.variables.size() * kPointerSize;
  std::vector<Address> values(scope_.code == Address::Null ? 0 : count);
  for (size_t i = 0; i < values.size(); ++i) values[i] = heap_.reference(stack + i * kPointerSize);
  return values;
}

std::string bytecode_of(Heap& heap, Address code) {
  const Layout& layout = heap.layout();
  if (layout.heap_frames) return bytes_at(heap, code, layout.code_bytes);
  const uint64_t units = std::min(value_of(heap.field(code, layout.object_size)), kMaxUnits);
  return heap.memory().bytes({code + layout.code_instructions, 2 * units}).value_or("");
}

}  // namespace truestack
