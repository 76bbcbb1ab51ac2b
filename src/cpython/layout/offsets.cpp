#include "cpython/layout/offsets.h"

#include <algorithm>
#include <string_view>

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

template <typename Take>
void for_each_byte(std::string_view digits, Take take) {
  const auto value = [](char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; };
  for (size_t i = 0; 2 * i < digits.size(); ++i)
    take(i, static_cast<uint8_t>(16 * value(digits[2 * i]) + value(digits[2 * i + 1])));
}

// Layouts, and the table that describes them, keep changing until the release candidates.
std::optional<size_t> column_of(PythonVersion version) {
  for (size_t i = 0; version.major() == 3 && !version.is_early() && i < kBuilds.size(); ++i) {
    if (kBuilds[i].minor == version.minor() && kBuilds[i].free_threaded == version.free_threaded)
      return i;
  }
  return std::nullopt;
}

// Other code takes offsets for sizes, so none may be negative, or large where it never is.
bool replace_offset(int32_t& compiled, int64_t offset) {
  if (offset < 0 || offset >= (compiled < kMaxStructBytes ? kMaxStructBytes : kMaxOffset))
    return false;
  compiled = static_cast<int32_t>(offset);
  return true;
}

size_t size_to_hold(std::initializer_list<int32_t> offsets) {
  return static_cast<size_t>(std::max(offsets) + kPointerSize);
}

void measure_structs(Layout& l) {
  l.thread_size = size_to_hold(
      {l.thread_next, l.thread_interpreter, l.thread_frame, l.thread_cframe, l.thread_pthread,
       l.thread_tid, l.thread_chunk, l.thread_chunk_top, l.thread_serial, l.thread_raised,
       l.thread_handled, l.thread_attachment, l.thread_wants_gil, l.thread_executor,
       l.thread_outermost_handled + l.handled_previous});
  l.frame_size = l.heap_frames ? size_to_hold({l.frame_position, l.frame_executing})
                               : static_cast<size_t>(l.frame_locals);
  l.code_size = size_to_hold({l.code_file, l.code_name, l.code_lines, l.code_bytes,
                              l.code_first_traceable, l.code_bytecode_copies, l.code_first_line});
}

}  // namespace

std::optional<Layout> compiled_layout(PythonVersion version) {
  const std::optional<size_t> column = column_of(version);
  if (!column) return std::nullopt;
  Layout layout;
  for (const auto& field : kFields) layout.*field.member = field.values[*column];
  const Build& build = kBuilds[*column];
  for_each_byte(build.base_opcodes, [&](size_t i, uint8_t base) { layout.base_opcode[i] = base; });
  for_each_byte(build.cache_units, [&](size_t i, uint8_t units) { layout.cache_units[i] = units; });
  for_each_byte(build.calls, [&](size_t, uint8_t opcode) { layout.is_call[opcode] = true; });
  for_each_byte(build.returns, [&](size_t, uint8_t opcode) { layout.is_return[opcode] = true; });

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

size_t count_published_words(PythonVersion version) {
  const std::optional<size_t> column = column_of(version);
  int32_t last_entry = 0;
  for (const auto& field : kFields)
    last_entry = std::max(last_entry, column ? field.published_at[*column] : 0);
  return size_to_hold({last_entry}) / kPointerSize;
}

std::optional<Layout> published_layout(PythonVersion version, std::span<const int64_t> words) {
  const std::optional<size_t> column = column_of(version);
  const std::optional<Layout> compiled = compiled_layout(version);
  if (!column || !compiled || words.size() < count_published_words(version)) return std::nullopt;
  Layout layout = *compiled;
  for (const auto& field : kFields) {
    const auto word = static_cast<size_t>(field.published_at[*column] / kPointerSize);
    if (word != 0 && !replace_offset(layout.*field.member, words[word])) return std::nullopt;
  }
  for (const auto& field : kFields) {
    if (field.moves_with == nullptr || field.published_at[*column] != 0 ||
        layout.*field.member == kAbsent)
      continue;
    const int32_t shift = layout.*field.moves_with - (*compiled).*field.moves_with;
    if (!replace_offset(layout.*field.member, layout.*field.member + shift)) return std::nullopt;
  }
  measure_structs(layout);
  if (std::max({layout.thread_size, layout.frame_size, layout.code_size}) > TS_ABSENT)
    return std::nullopt;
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

MinorVersions supported_minors(bool free_threaded) {
  MinorVersions minors;
  for (const Build& build : kBuilds) {
    if (build.free_threaded != free_threaded) continue;
    if (minors.first == 0) minors.first = build.minor;
    minors.last = build.minor;
  }
  return minors;
}

}  // namespace truestack
