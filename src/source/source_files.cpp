#include "source/source_files.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>

#include "analysis/code/origin.h"
#include "base/text_fields.h"
#include "os/process/pid_space.h"
#include "source/excerpt.h"

namespace truestack {
namespace {

std::string absolute(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

}  // namespace

std::optional<std::string_view> SourceFile::line(int64_t number) const {
  const auto found = lines.find(number);
  return found == lines.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

std::vector<std::string> paths_in(const std::vector<std::string>& folders, const Stacks& stacks,
                                  StringId path) {
  std::vector<std::string> paths;
  std::string end = stacks[path];
  if (folders.empty() || end.size() >= PATH_MAX) return paths;
  std::ranges::replace(end, '\\', '/');
  // A library has many an __init__.py, so it takes "json/__init__.py" to name one.
  const Origin origin = origin_of(stacks, {.file = path});
  const size_t shortest = origin.is_library() ? origin.path.size() : base_name(origin.path).size();
  for (; !end.empty() && end.size() >= shortest;
       end.erase(0, std::min(end.find('/'), end.size()) + 1)) {
    for (const std::string& folder : folders) paths.push_back(absolute(folder) + "/" + end);
  }
  return paths;
}

SourceFiles::SourceFiles(const Profile& profile, std::vector<std::string> folders)
    : profile_(profile),
      folders_(std::move(folders)),
      frames_(frames_by_file(profile.stacks)),
      counted_(profile) {
  std::set<std::pair<StringId, int32_t>> disputed;
  for (const SourceLine& each : profile.source) {
    std::optional<SourceFile>& file = files_[each.file];
    if (!file) file.emplace();
    if (file->lines.try_emplace(each.line, each.text).first->second != each.text)
      disputed.emplace(each.file, each.line);
  }
  for (const auto& [file, line] : disputed) files_[file]->lines.erase(line);
}

const SourceFile* SourceFiles::find(StringId file) {
  const auto [entry, is_new] = files_.try_emplace(file);
  if (is_new && file != StringId::None) entry->second = read_from_disk(file);
  return entry->second ? &*entry->second : nullptr;
}

std::optional<SourceFile> SourceFiles::read_from_disk(StringId file) {
  for (const std::string& path : paths_in(folders_, profile_.stacks, file)) {
    if (auto found = read_if_fitting(file, path, true)) return found;
  }
  if (profile_.info.has_source) return std::nullopt;
  return read_if_fitting(file, absolute(profile_.stacks[file]), false);
}

bool SourceFiles::was_recorded_here() const {
  return profile_.processes.size() > 1 && own_pid_space() != 0 &&
         profile_.processes[ProcessId{1}].pid_space == own_pid_space();
}

std::optional<SourceFile> SourceFiles::read_if_fitting(StringId file, const std::string& path,
                                                       bool is_given) {
  const Stacks& stacks = profile_.stacks;
  const std::optional<OpenedFile> opened = Viewpoint().open(path);
  const auto text = opened ? cache_.read(*opened) : nullptr;
  if (!text || !is_named_as_source(*opened, *text)) return std::nullopt;
  const auto start = profile_.info.start_unix_ns;
  SourceFile source{.is_newer = start && opened->modified_unix_ns > *start};
  // Code outside functions fits almost any text, so something else must speak for the file.
  bool is_known = is_given || (was_recorded_here() && stacks[file].starts_with('/') &&
                               opened->changed_unix_ns <= start);
  for (const Frame& frame : frames_[file]) {
    const Fit fit = fit_of(*text, stacks, frame);
    if (fit == Fit::Contradicted) return std::nullopt;
    is_known = is_known || fit == Fit::Confirmed;
  }
  if (!is_known) return std::nullopt;

  std::vector<SourceLine> lines;
  Excerpts excerpts(stacks, lines);
  for (const Frame& frame : frames_[file]) {
    if (counted_.may_show(*text, frame)) excerpts.add(text, frame);
  }
  for (SourceLine& each : lines) source.lines[each.line] = std::move(each.text);
  return source;
}

}  // namespace truestack
