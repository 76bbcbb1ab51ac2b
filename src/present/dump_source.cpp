#include "present/dump_source.h"

#include "analysis/origin.h"
#include "base/text.h"

namespace truestack {

std::optional<ShownLine> DumpSource::line_of(const Stacks& stacks, const DumpProcess& process,
                                              FrameId id) {
  constexpr size_t kLongestLine = 400;
  const Function& function = stacks[stacks[id].function];
  const std::string& path = stacks[function.file];
  if (function.kind != FrameKind::Python || path.empty() || path.starts_with('<'))
    return std::nullopt;
  const std::string own_path =
      (path.starts_with('/') ? process.root : process.working_folder) + path;
  const SourceFile* own = own_.find(own_path, own_path);
  const Origin origin = origin_of(stacks, function);
  const SourceFile* given =
      has_folders_ ? given_.find(path, origin.is_library() ? origin.path : base_name(path))
                   : nullptr;
  const SourceFile* file = given != nullptr ? given : own;
  auto line = file != nullptr ? file->line(stacks[id].line) : std::nullopt;
  if (!line) return std::nullopt;
  line->remove_prefix(std::min(line->find_first_not_of(" \t\f"), line->size()));
  if (line->empty()) return std::nullopt;
  // A copy has the time of its copying, which says nothing.
  const bool is_own = own != nullptr && own->modified_unix_ns == file->modified_unix_ns;
  return ShownLine{
      valid_utf8(line->substr(0, kLongestLine)) + (line->size() > kLongestLine ? "…" : ""),
      is_own && file->modified_unix_ns > process.loaded_by_unix_ns};
}

}  // namespace truestack
