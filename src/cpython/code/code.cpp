#include "cpython/code/code.h"

#include <algorithm>

#include "cpython/code/generated_names.h"

namespace truestack {
namespace {

constexpr int kNameAttempts = 16;

uint64_t key_of_function(const std::string& name, const std::string& file, int32_t first_line) {
  return hash_values(std::hash<std::string>()(file), std::hash<std::string>()(name), first_line);
}

}  // namespace

Code::Code(const Layout& layout, std::string name, std::string file, int32_t first_line,
           std::string_view line_table, std::string_view bytecode)
    : name_(std::move(name)),
      file_(std::move(file)),
      first_line_(first_line),
      function_key_(key_of_function(name_, file_, first_line)),
      locations_(decode_line_table(layout.line_table, line_table, first_line)),
      units_(bytecode.size() / 2),
      loop_part_(truestack::loop_part(file_, name_)),
      has_heap_frames_(layout.heap_frames),
      name_attempts_left_(generated_method(name_, file_).empty() ? 0 : kNameAttempts),
      frames_(units_.size() - kNowhere) {
  for (size_t unit = 0; unit < units_.size();) {
    const auto opcode = static_cast<uint8_t>(bytecode[2 * unit]);
    const uint8_t base = layout.base_opcode.at(opcode);
    if (base == 0) {
      // Monitoring or the JIT has replaced it, so its length is unknown. The next location is sure
      // to start at an instruction.
      const auto next = std::ranges::upper_bound(locations_, unit, {}, &Location::first_unit);
      unit = next == locations_.end() ? units_.size() : next->first_unit;
      continue;
    }
    for (unsigned i = 0; i <= layout.cache_units.at(opcode) && unit < units_.size(); ++i)
      units_[unit++] = {base, static_cast<uint8_t>(i)};
  }
}

void Code::offer_name(std::string name) {
  name_attempts_left_ = name.empty() ? name_attempts_left_ - 1 : 0;
  if (name.empty() || name == name_) return;
  name_ = std::move(name);
  function_key_ = key_of_function(name_, file_, first_line_);
  function_ = FunctionId::None;
  frames_.assign(frames_.size(), FrameId::None);
}

size_t Code::memory_bytes() const {
  return name_.size() + file_.size() + locations_.size() * sizeof(Location) +
         units_.size() * (sizeof(Unit) + sizeof(FrameId));
}

Sighting Code::sighting() const {
  Sighting seen{file_, function_key_};
  // Two lambdas may share a name and a line.
  if (name_.ends_with('>') || name_.ends_with("__annotate__")) return seen;
  for (const Location& each : locations_)
    seen.shape = hash_values(seen.shape, each.first_unit, each.line, each.end_column);
  return seen;
}

int32_t Code::line_at(int32_t unit) const {
  return unit < 0 ? first_line_ : location_at(locations_, static_cast<uint32_t>(unit)).line;
}

FrameId Code::intern_new_frame(Stacks& stacks, int32_t unit, bool with_instruction,
                               uint32_t edition) {
  if (std::exchange(edition_, edition) != edition) {
    function_ = FunctionId::None;
    frames_.assign(frames_.size(), FrameId::None);
  }
  if (function_ == FunctionId::None) {
    function_ = stacks.intern(
        Function{FrameKind::Python, stacks.intern(name_), stacks.intern(file_), first_line_});
  }
  Frame frame{.function = function_, .line = unit == kNowhere ? kUnknown : first_line_};
  if (unit >= 0) {
    const Location& location = location_at(locations_, static_cast<uint32_t>(unit));
    frame.line = location.line;
    if (with_instruction) {
      const Unit& instruction = units_[static_cast<size_t>(unit)];
      frame.end_line = location.end_line;
      frame.column = location.column;
      frame.end_column = location.end_column;
      frame.instruction = 2 * (unit - instruction.from_its_start);
      frame.opcode = instruction.opcode == 0 ? kUnknown : instruction.opcode;
    }
  }
  return frames_[static_cast<size_t>(unit - kNowhere)] = stacks.intern(frame);
}

}  // namespace truestack
