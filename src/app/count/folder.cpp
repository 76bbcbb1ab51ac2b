#include "app/count/folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "formats/counter/counter.h"
#include "formats/counter/image.h"
#include "os/self/environment.h"

namespace truestack {

extern const std::string_view kCounterLibrary;  // from cmake/agent.cmake

namespace fs = std::filesystem;

CountFolder::CountFolder() : folder_(getpid()) {
  folder_.add_library(loader::kCounterName, kCounterLibrary);
}

void CountFolder::add_to_environment(const std::vector<std::string>& command,
                                     const std::vector<std::string>& handed_down) const {
  static std::string defaults;
  static loader::Journal journal;
  for (const std::string& name : handed_down) {
    const std::string value = environment_variable(name.c_str());
    if (!value.empty()) defaults += fmt::format("{}={}{}", name, value, '\0');
  }
  folder_.add_to_environment(command, defaults, &journal);
  folder_.add_file(loader::kDefaultsName, defaults, 0644);
  folder_.add_file(loader::kJournalName, {reinterpret_cast<const char*>(&journal), sizeof journal},
                   0666);
}

std::vector<std::string> CountFolder::images() const {
  std::vector<std::string> paths;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_.path(), failure)) {
    if (entry.path().extension() == image::kImageExtension &&
        fs::is_regular_file(entry.symlink_status()) && entry.file_size() != 0)
      paths.push_back(entry.path());
  }
  if (failure) {
    throw Error(
        "cannot read the counts in {}: {}. If the command empties that folder, "
        "set TMPDIR to another.",
        folder_.path().parent_path().string(), failure.message());
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<CountedProcess> CountFolder::read(Profile& profile) const {
  const std::vector<std::string> paths = images();
  std::vector<CountedProcess> processes = read_counter_files(paths, profile);
  for (size_t i = 0; i < paths.size(); ++i) {
    struct stat owner{};
    const bool is_there = lstat(paths[i].c_str(), &owner) == 0;
    // A process writes its own image, and only root can have become someone else.
    if (is_there && owner.st_uid == 0) continue;
    const std::set<CountedFile> claimed = std::exchange(processes[i].files, {});
    for (CountedFile file : claimed) {
      std::tie(file.uid, file.gid) = std::pair(owner.st_uid, owner.st_gid);
      if (is_there) processes[i].files.insert(std::move(file));
    }
  }
  return processes;
}

JournalContents CountFolder::journal() const {
  return read_journal(folder_.path() / loader::kJournalName);
}

}  // namespace truestack
