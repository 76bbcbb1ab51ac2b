#include "present/source_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <memory>

#include "analysis/origin.h"
#include "base/quantity.h"

namespace truestack {
namespace {

std::optional<SourceFile> read_source(const std::string& path) {
  constexpr off_t kLargestSource = 16 << 20;
  // Looked at before it is opened: a profile may name a device or a pipe.
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
      status.st_size > kLargestSource)
    return std::nullopt;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return std::nullopt;
  std::string bytes(static_cast<size_t>(status.st_size), '\0');
  bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (bytes.find('\0') != std::string::npos) return std::nullopt;

  const int64_t seconds = std::clamp<int64_t>(status.st_mtim.tv_sec, 0, INT64_MAX / kSecond - 1);
  SourceFile source{.modified_unix_ns = seconds * kSecond + status.st_mtim.tv_nsec};
  std::string_view rest = bytes;
  if (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  while (!rest.empty()) {
    rest.remove_prefix(
        source.lines.emplace_back(rest.substr(0, rest.find_first_of("\r\n"))).size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<size_t>(rest.size(), 1));
  }
  return source;
}

}  // namespace

std::optional<std::string_view> SourceFile::line(int64_t number) const {
  if (number < 1 || static_cast<size_t>(number) > lines.size()) return std::nullopt;
  return lines[static_cast<size_t>(number) - 1];
}

const SourceFile* SourceFiles::find(const std::string& path, std::string_view least_path) {
  const auto [entry, is_new] = files_.try_emplace(path);
  std::optional<SourceFile>& source = entry->second;
  if (is_new && path.size() < PATH_MAX) {
    std::string end = path;
    std::ranges::replace(end, '\\', '/');
    while (!source && !end.empty() && end.size() >= least_path.size()) {
      for (const std::string& folder : folders_) {
        if (!source) source = read_source(std::string(folder).append("/").append(end));
      }
      end.erase(0, std::min(end.find('/'), end.size()) + 1);
    }
    if (!source) source = read_source(path);
  }
  return source ? &*source : nullptr;
}

const SourceFile* SourceFiles::find(const Stacks& stacks, FunctionId function, StringId file) {
  const Origin origin = origin_of(stacks, {.kind = stacks[function].kind, .file = file});
  const bool is_module = origin.is_library() && origin.kind != Origin::Kind::Native;
  return find(stacks[file], is_module ? origin.path : base_name(origin.path));
}

}  // namespace truestack
