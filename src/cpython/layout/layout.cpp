#include "cpython/layout/layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "os/memory/view.h"

namespace truestack {
namespace {

using Member = int32_t Layout::*;

// The tables are in hexadecimal, two digits a byte.
struct Build {
  int minor;
  bool free_threaded;
  std::string_view base_opcodes, cache_units, calls, returns;
};

template <size_t Builds>
struct FieldRow {
  Member member;
  std::array<int32_t, Builds> values;
  std::array<int32_t, Builds> published_at{};  // in _Py_DebugOffsets; 0 if not there
  Member moves_with = nullptr;
};

#include "cpython/layout/layout_table.inc"

// The interpreter's state is large; a struct that we copy whole is not.
constexpr int32_t kMaxOffset = 16 * 1024 * 1024;
constexpr int32_t kMaxStructBytes = 4096;
constexpr uint32_t kReleaseCandidate = 0xC;

uint32_t release_level(PythonVersion version) { return (version.hex >> 4U) & 0xFU; }

std::vector<uint8_t> from_hex(std::string_view text) {
  std::vector<uint8_t> bytes(text.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(text.begin() + 2 * i, text.begin() + 2 * i + 2, bytes[i], 16);
  return bytes;
}

[[noreturn]] void refuse(PythonVersion version, std::string_view cause) {
  const bool newer =
      version.major() > 3 || (version.major() == 3 && version.minor() >= kBuilds.back().minor);
  throw Error(fmt::format("Python {} {}. truestack reads releases of CPython {}: {}.",
                          version.text(), cause, supported_versions(),
                          newer ? "upgrade truestack, or use one of those" : "use one of those"));
}

size_t column_of(PythonVersion version) {
  const auto* build = std::ranges::find_if(kBuilds, [&](const Build& each) {
    return version.major() == 3 && each.minor == version.minor() &&
           each.free_threaded == version.free_threaded;
  });
  // Layouts, and the table that describes them, keep changing until the release candidates.
  if (build == kBuilds.end() || release_level(version) < kReleaseCandidate)
    refuse(version, "is not supported");
  return static_cast<size_t>(build - kBuilds.begin());
}

// Other code takes offsets for sizes, so none may be negative, or large where it never is.
int32_t checked_offset(PythonVersion version, int64_t offset, int32_t compiled) {
  if (offset < 0 || offset >= (compiled < kMaxStructBytes ? kMaxStructBytes : kMaxOffset))
    refuse(version, "has a table of offsets that makes no sense");
  return static_cast<int32_t>(offset);
}

size_t size_to_hold(std::initializer_list<int32_t> offsets) {
  return static_cast<size_t>(std::max(offsets) + kPointerSize);
}

void measure_structs(Layout& l) {
  l.thread_size =
      size_to_hold({l.thread_next, l.thread_interpreter, l.thread_frame, l.thread_cframe,
                    l.thread_pthread, l.thread_tid, l.thread_chunk, l.thread_chunk_top,
                    l.thread_serial, l.thread_raised, l.thread_handled, l.thread_attachment,
                    l.thread_wants_gil, l.thread_outermost_handled + l.handled_previous});
  l.frame_size = l.heap_frames ? size_to_hold({l.frame_position, l.frame_executing})
                               : static_cast<size_t>(l.frame_locals);
  l.code_size = size_to_hold({l.code_file, l.code_name, l.code_lines, l.code_bytes,
                              l.code_first_traceable, l.code_bytecode_copies, l.code_first_line});
}

}  // namespace

std::string PythonVersion::text() const {
  std::string result = fmt::format("{}.{}.{}", major(), minor(), (hex >> 8U) & 0xFFU);
  const uint32_t level = release_level(*this);
  if (level == kReleaseCandidate) result += fmt::format("rc{}", hex & 0xFU);
  if (level < kReleaseCandidate) result += fmt::format("{:x}{}", level, hex & 0xFU);
  return free_threaded ? result + "t" : result;
}

Layout make_layout(PythonVersion version) {
  const size_t column = column_of(version);
  Layout layout;
  for (const auto& field : kFields) layout.*field.member = field.values.at(column);
  const Build& build = kBuilds.at(column);
  std::ranges::copy(from_hex(build.base_opcodes), layout.base_opcode.begin());
  std::ranges::copy(from_hex(build.cache_units), layout.cache_units.begin());
  for (const uint8_t opcode : from_hex(build.calls)) layout.is_call.set(opcode);
  for (const uint8_t opcode : from_hex(build.returns)) layout.is_return.set(opcode);

  if (build.minor <= 10)
    layout.line_table = build.minor == 10 ? LineTableFormat::Ranges : LineTableFormat::Lnotab;
  layout.heap_frames = build.minor <= 10;
  layout.position_shift = build.minor <= 9 ? 1 : 0;
  layout.reference_tags = build.minor >= 14 ? 3 : 0;
  layout.starts_with_count = !build.free_threaded;
  layout.has_base_frame = build.minor >= 15;
  layout.separate_values = build.minor == 11;
  layout.tagged_values = build.minor == 12;
  measure_structs(layout);
  return layout;
}

std::optional<Layout> make_layout(PythonVersion version, Memory& memory, Address runtime) {
  const size_t column = column_of(version);
  const Layout compiled = make_layout(version);
  Layout layout = compiled;
  int32_t last_entry = 0;
  for (const auto& field : kFields)
    last_entry = std::max(last_entry, field.published_at.at(column));
  const auto table = memory.bytes({runtime, size_to_hold({last_entry})});
  if (!table) return std::nullopt;
  for (const auto& field : kFields) {
    if (field.published_at.at(column) == 0) continue;
    const auto offset = View(*table).get<int64_t>(field.published_at.at(column));
    layout.*field.member = checked_offset(version, offset, compiled.*field.member);
  }
  for (const auto& field : kFields) {
    if (field.moves_with == nullptr || field.published_at.at(column) != 0 ||
        layout.*field.member == kAbsent)
      continue;
    const int32_t shift = layout.*field.moves_with - compiled.*field.moves_with;
    layout.*field.member =
        checked_offset(version, layout.*field.member + shift, compiled.*field.member);
  }
  measure_structs(layout);
  if (std::max({layout.thread_size, layout.frame_size, layout.code_size}) > TS_ABSENT)
    refuse(version, "has larger structs than any release");
  return layout;
}

ts_program walker_program(const Layout& layout, Address runtime) {
  const auto field = [](int32_t offset) { return offset == kAbsent ? TS_ABSENT : offset; };
  ts_program program{.runtime = value_of(runtime)};
#define TS_COPY_FIELD(name) program.name = field(layout.name);
#define TS_COPY_NUMBER(name) program.name = static_cast<int32_t>(layout.name);
  TS_LAYOUT_MEMBERS(TS_COPY_FIELD, TS_COPY_NUMBER)
  return program;
}

std::string supported_versions() {
  std::vector<int> free_threaded;
  for (const Build& build : kBuilds) {
    if (build.free_threaded) free_threaded.push_back(build.minor);
  }
  return fmt::format("3.{} to 3.{}, and free-threaded 3.{} to 3.{}", kBuilds.front().minor,
                     kBuilds.back().minor, free_threaded.front(), free_threaded.back());
}

}  // namespace truestack
