#include "native/core/core_binaries.h"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text_fields.h"
#include "native/elf/elf_file.h"
#include "native/elf/regular_file.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

std::string build_id_in(std::string_view page) {
  const auto file = ElfFile::from_image({page.begin(), page.end()});
  return file ? file->build_id() : "";
}

// Without a build id, the first page serves: it has the size of every segment and the start of the
// symbol tables. Only its header changes when a file is stripped.
bool is_same_build(std::string_view page, std::string_view other) {
  if (const std::string id = build_id_in(page); !id.empty()) return id == build_id_in(other);
  const size_t skipped = std::min(page.size(), sizeof(Elf64_Ehdr));
  return page.size() == other.size() && page.substr(skipped) == other.substr(skipped);
}

// In a folder, the whole path comes first and the bare name last.
std::vector<std::string> paths_in(const std::string& folder, std::string_view path) {
  std::vector<std::string> paths;
  for (size_t at = path.find('/'); at != std::string_view::npos; at = path.find('/', at + 1))
    paths.push_back(folder + std::string(path.substr(at)));
  return paths;
}

}  // namespace

CoreBinary find_core_binary(std::string_view recorded_path, std::string_view first_page,
                            const std::vector<std::string>& places) {
  recorded_path = without_deletion_mark(recorded_path);
  CoreBinary binary{.recorded_path = std::string(recorded_path),
                    .path = std::string(recorded_path),
                    .problem = "is missing"};

  std::vector<std::string> candidates;
  for (const std::string& place : places) {
    std::error_code ignored;
    if (std::filesystem::is_directory(place, ignored)) {
      std::ranges::move(paths_in(place, recorded_path), std::back_inserter(candidates));
    } else if (!first_page.empty() || base_name(place) == base_name(recorded_path)) {
      candidates.push_back(place);
    }
  }
  candidates.push_back(binary.recorded_path);

  for (const std::string& path : candidates) {
    Descriptor file = open_regular_file(path);
    if (!file) continue;
    std::string page(first_page.size(), '\0');
    if (pread(file.get(), page.data(), page.size(), 0) >= 0 && is_same_build(first_page, page))
      return {binary.recorded_path, std::filesystem::absolute(path), std::move(file)};
    if (base_name(path) == base_name(recorded_path)) {
      binary.problem = path == recorded_path
                           ? "doesn't match the core: it is another build than the process ran"
                           : fmt::format("is missing, and {} doesn't match the core", path);
    }
  }
  return binary;
}

}  // namespace truestack
