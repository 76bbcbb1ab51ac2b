#include "source/new_paths.h"

#include <filesystem>

#include "os/temporary_file.h"

namespace truestack {

namespace fs = std::filesystem;

NewPaths::NewPaths() {
  constexpr size_t kMostNames = 20'000;
  std::error_code failure;
  for (const fs::path& folder : {fs::current_path(failure), fs::path(temporary_folder())}) {
    std::set<std::string> names;
    fs::directory_iterator entry(folder, failure);
    for (; entry != fs::directory_iterator() && names.size() < kMostNames; entry.increment(failure))
      names.insert(entry->path().filename());
    if (!failure && names.size() < kMostNames) names_[folder / ""] = std::move(names);
  }
}

bool NewPaths::has(const std::string& path) const {
  const std::string plain = fs::path(path).lexically_normal();
  for (const auto& [folder, names] : names_) {
    if (!plain.starts_with(folder)) continue;
    if (!names.contains(
            plain.substr(folder.size(), plain.find('/', folder.size()) - folder.size())))
      return true;
  }
  return false;
}

}  // namespace truestack
