#include "page/sources.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "analysis/origin.h"
#include "present/source_files.h"

namespace truestack {
namespace {

constexpr size_t kMostBytes = 6 << 20;
constexpr size_t kLargestWholeFile = 5000;  // lines
constexpr int64_t kContextLines = 20;

struct Wanted {
  StringId file{};
  FunctionId function{};
  bool is_own = false;
  double weight = 0;
  std::set<int32_t> lines;
};

// A profile from elsewhere may name any file, such as a key, and pages get passed on.
bool is_program_text(std::string_view path, const SourceFile& source) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".py",  ".pyw", ".pyi", ".pyx", ".pxd", ".pxi", ".wsgi", ".c", ".h",   ".cc", ".cpp",
       ".cxx", ".hh",  ".hpp", ".cu",  ".rs",  ".go",  ".zig",  ".f", ".f90", ".S"});
  const std::string_view first = source.line(1).value_or("");
  return (first.starts_with("#!") && first.find("python") != std::string_view::npos) ||
         std::ranges::any_of(kExtensions,
                             [&](auto extension) { return path.ends_with(extension); });
}

// The user's own first, then the hottest.
std::vector<Wanted> wanted_files(const Selection& selection, const std::vector<Frame>& frames) {
  const Stacks& stacks = selection.profile.stacks;
  std::vector<double> totals(stacks.function_count());
  for (const CallGraph::Node& node : selection.functions)
    totals[index_of(node.function)] = node.total;

  std::map<StringId, Wanted> by_file;
  for (const Frame& frame : frames) {
    const Function& function = stacks[frame.function];
    const StringId file = stacks.file_of(frame);
    if (file == StringId::None || (frame.line < 1 && function.line < 1)) continue;
    const auto [entry, is_new] = by_file.try_emplace(file, Wanted{file, frame.function});
    Wanted& wanted = entry->second;
    if (is_new) wanted.is_own = !origin_of(stacks, function).is_library();
    wanted.weight = std::max(wanted.weight, totals[index_of(frame.function)]);
    wanted.lines.insert({frame.line, function.line});
  }
  std::vector<Wanted> files;
  files.reserve(by_file.size());
  for (auto& [file, wanted] : by_file) files.push_back(std::move(wanted));
  std::ranges::stable_sort(files, std::greater{},
                           [](const Wanted& each) { return std::pair(each.is_own, each.weight); });
  return files;
}

std::vector<std::optional<std::string_view>> excerpt(const Wanted& wanted,
                                                     const SourceFile& source) {
  const auto size = static_cast<int64_t>(source.lines.size());
  std::vector<std::optional<std::string_view>> lines(source.lines.begin(), source.lines.end());
  if (wanted.is_own && lines.size() <= kLargestWholeFile) return lines;
  auto next = wanted.lines.lower_bound(1);
  for (int64_t number = 1; number <= size; ++number) {
    while (next != wanted.lines.end() && *next < number - kContextLines) ++next;
    if (next == wanted.lines.end() || *next > number + kContextLines)
      lines[static_cast<size_t>(number) - 1].reset();
  }
  return lines;
}

}  // namespace

size_t write_sources(const Selection& selection, const std::vector<std::string>& folders,
                     CodeTables& code, JsonWriter& json) {
  const Stacks& stacks = selection.profile.stacks;
  const auto start = selection.profile.info.start_unix_ns;
  size_t room = kMostBytes;
  size_t left_out = 0;
  for (const Wanted& wanted : wanted_files(selection, code.frames())) {
    SourceFiles sources(folders);  // one at a time in memory
    const SourceFile* source = sources.find(stacks, wanted.function, wanted.file);
    if (source == nullptr || !is_program_text(stacks[wanted.file], *source)) continue;
    const auto lines = excerpt(wanted, *source);
    size_t bytes = 0;
    for (const auto& line : lines) bytes += line.value_or("").size();
    if (bytes > room) {
      ++left_out;
      continue;
    }
    room -= bytes;
    json.begin_object().field("file", code.number(wanted.file, stacks[wanted.function].kind));
    json.field("isNewer", start && source->modified_unix_ns > *start).key("lines").begin_array();
    for (const auto& line : lines) json.value(line);
    json.end_array().end_object();
  }
  return left_out;
}

}  // namespace truestack
