#include "present/page/sources.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/code/origin.h"
#include "model/function_names.h"
#include "source/source_files.h"

namespace truestack {
namespace {

constexpr size_t kMostBytes = 6 << 20;

struct Wanted {
  StringId file{};
  FunctionId function{};
  bool is_own = false;
  double weight = 0;
  std::set<int64_t> lines;
};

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
    if (file == StringId::None || frame.line < 1) continue;
    const auto [entry, is_new] = by_file.try_emplace(file, Wanted{file, frame.function});
    Wanted& wanted = entry->second;
    if (is_new) wanted.is_own = !origin_of(stacks, function).is_library();
    wanted.weight = std::max(wanted.weight, totals[index_of(frame.function)]);
    wanted.lines.insert(frame.line);
    if (!is_module_body(stacks[function.name])) wanted.lines.insert(function.line);
  }
  std::vector<Wanted> files;
  files.reserve(by_file.size());
  for (auto& [file, wanted] : by_file) files.push_back(std::move(wanted));
  std::ranges::stable_sort(files, std::greater{},
                           [](const Wanted& each) { return std::pair(each.is_own, each.weight); });
  return files;
}

// The unbroken runs of lines that have one of the page's own. A filter has left out the others.
std::map<int64_t, std::string_view> excerpt(const Wanted& wanted, const SourceFile& source) {
  std::map<int64_t, std::string_view> lines;
  for (int64_t number : wanted.lines) {
    if (lines.contains(number) || !source.line(number)) continue;
    while (source.line(number - 1)) --number;
    for (; source.line(number); ++number) lines[number] = *source.line(number);
  }
  return lines;
}

}  // namespace

WrittenSources write_sources(const Selection& selection, const std::vector<std::string>& folders,
                             CodeTables& code, JsonWriter& json) {
  const Stacks& stacks = selection.profile.stacks;
  SourceFiles sources(selection.profile, folders);
  size_t room = kMostBytes;
  WrittenSources written;
  for (const Wanted& wanted : wanted_files(selection, code.frames())) {
    const SourceFile* source = sources.find(wanted.file);
    if (source == nullptr) continue;
    const auto lines = excerpt(wanted, *source);
    if (lines.empty()) continue;
    // A line that is left out takes room too, as a null.
    auto bytes = static_cast<size_t>(lines.rbegin()->first);
    for (const auto& [number, text] : lines) bytes += text.size();
    if (bytes > room) {
      ++written.left_out;
      continue;
    }
    room -= bytes;
    ++written.files;
    json.begin_object().field("file", code.number(wanted.file, stacks[wanted.function].kind));
    json.field("isNewer", source->is_newer).key("lines").begin_array();
    int64_t next = 1;
    for (const auto& [number, text] : lines) {
      for (; next++ < number;) json.null();
      json.value(text);
    }
    json.end_array().end_object();
  }
  return written;
}

}  // namespace truestack
