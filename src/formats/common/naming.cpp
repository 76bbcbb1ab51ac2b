#include "formats/common/naming.h"

#include <fmt/core.h>

#include <initializer_list>

#include "analysis/code/origin.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view end) { return text.ends_with(end); });
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool is_marker_name(std::string_view name) {
  if (name.size() < 3 || !name.starts_with('[') || !name.ends_with(']')) return false;
  if (name == "[unknown]" || name == "[vdso]") return false;  // perf's names for native code
  return name.starts_with("[task ") ||
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz ", 1) == name.size() - 1;
}

bool is_native_name(std::string_view name) {
  return name.starts_with("0x") || name.starts_with('[') || name.starts_with("<built-in ") ||
         name.starts_with("<method ") || contains(name, "::") || contains(name, "@");
}

bool is_native_file(std::string_view file) {
  return contains(file, ".so.") || file == "[vdso]" || file == "[unknown]" || file == "???" ||
         ends_with_any(file, {".so", ".dll", ".dylib", ".pyd", ".exe", ".c", ".cc", ".cpp", ".cxx",
                              ".h", ".hh", ".hpp", ".inl", ".S", ".s", ".rs", ".go", ".f90"});
}

}  // namespace

FrameKind guess_kind(std::string_view name, std::string_view file) {
  if (file.empty()) {
    if (is_marker_name(name)) return FrameKind::Marker;
    return is_native_name(name) ? FrameKind::Native : FrameKind::Python;
  }
  if (ends_with_any(file, {".py", ".pyw", ".pyx", ">"})) return FrameKind::Python;
  if (file.starts_with("[kernel") || ends_with_any(file, {"vmlinux", ".ko"})) {
    return FrameKind::Kernel;
  }
  if (contains(file, "perf-") && file.ends_with(".map")) return FrameKind::Jit;
  const bool is_native =
      is_native_file(file) || is_interpreter(base_name(file)) || is_native_name(name);
  return is_native ? FrameKind::Native : FrameKind::Python;
}

FunctionId intern_function(Stacks& stacks, std::string_view name, std::string_view file,
                           int32_t line) {
  const auto marker = [&](std::string_view text) { return stacks[stacks.marker(text)].function; };
  if (file == "~") file = {};  // "no file" to pstats and Tachyon
  if (file.empty() && (name == "<GC>" || name == ":GC:")) return marker(kGcMarker);
  if (file.empty() && name == "<native>") return marker(kNativeMarker);
  if (file.empty() && name == ":INVALID:") return marker(kUnsureMarker);
  if (file == "<task>") return marker(fmt::format("[task {}]", name));
  const FrameKind kind = guess_kind(name, file);
  if (name.empty()) name = "[unknown]";
  return stacks.intern(Function{kind, stacks.intern(name), stacks.intern(file), line});
}

FunctionId as_interpreted(Stacks& stacks, FunctionId id) {
  Function function = stacks[id];
  if (function.kind != FrameKind::Jit || function.line == kUnknown) return id;
  function.kind = FrameKind::Python;
  return stacks.intern(function);
}

StackId without_placeholder(const Stacks& stacks, StackId stack) {
  const bool is_placeholder = stacks[stack].caller == StackId::None &&
                              stacks.is_marker(stacks[stack].frame, kNoFramesMarker);
  return is_placeholder ? StackId::None : stack;
}

std::string thread_title(const Profile& profile, ThreadId id) {
  if (id == ThreadId::None) return "All threads";
  const Thread& thread = profile.threads[id];
  const int64_t pid = profile.processes[thread.process].pid;
  return fmt::format("{}Thread {} \"{}\"", pid == 0 ? "" : fmt::format("Process {} ", pid),
                     thread.tid, profile.stacks[thread.name]);
}

}  // namespace truestack
