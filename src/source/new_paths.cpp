#include "source/new_paths.h"

#include <algorithm>
#include <filesystem>

#include "base/text_fields.h"
#include "os/io/temporary_file.h"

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
  return std::ranges::any_of(names_, [&](const auto& entry) {
    const auto& [folder, names] = entry;
    if (!plain.starts_with(folder)) return false;
    std::string_view below = std::string_view(plain).substr(folder.size());
    return !names.contains(std::string(take_until(below, '/')));
  });
}

}  // namespace truestack
