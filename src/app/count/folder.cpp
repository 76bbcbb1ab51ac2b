#include "app/count/folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <tuple>

#include "agent/loader/follower.h"
#include "base/error.h"
#include "formats/counter/counter.h"
#include "formats/counter/image.h"
#include "os/io/temporary_file.h"
#include "os/self/environment.h"

namespace truestack {

extern const std::string_view kCounterLibrary;  // from cmake/counter.cmake
extern const std::string_view kLoaderLibrary;

namespace {

namespace fs = std::filesystem;

fs::path make_root() {
  for (const std::string& base :
       {environment_variable("TMPDIR"), std::string("/tmp"), std::string("/var/tmp"),
        std::string("/dev/shm"), environment_variable("XDG_RUNTIME_DIR"),
        environment_variable("HOME")}) {
    struct statvfs volume{};
    if (!base.starts_with('/') || base.find_first_of(": $") != std::string::npos ||
        statvfs(base.c_str(), &volume) != 0 || (volume.f_flag & ST_NOEXEC) != 0)
      continue;
    std::string path = base + "/truestack-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw Error(
      "found no temporary folder that a library can be loaded from. Set TMPDIR to one that is "
      "writable, not mounted noexec, and has no space or colon in its path.");
}

void expect_written(bool is_written, const fs::path& path) {
  if (is_written) return;
  throw Error("cannot write {}: {}. Set TMPDIR to another folder.", path.native(),
              describe_errno(errno));
}

void write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  expect_written(write_new_file(path, bytes, mode), path);
}

}  // namespace

CountFolder::CountFolder() : root_(make_root()) {
  // A counted process may become another user. Those can't list the root, and so can only find the
  // images through the environment of a counted process.
  std::random_device random;
  images_ = root_ / fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  try {
    write_file(root_ / loader::kCounterName, kCounterLibrary, 0755);
    write_file(root_ / loader::kLoaderName, kLoaderLibrary, 0755);
    expect_written(mkdir(images_.c_str(), 0700) == 0 && chmod(images_.c_str(), 01733) == 0 &&
                       chmod(root_.c_str(), 0711) == 0,
                   images_);
  } catch (const std::exception&) {
    remove();
    throw;
  }
}

CountFolder::~CountFolder() { remove(); }

void CountFolder::remove() const {
  std::error_code ignored;
  fs::remove_all(keeps_library_ ? images_ : root_, ignored);
}

void CountFolder::add_to_environment(const std::vector<std::string>& command,
                                     const std::vector<std::string>& handed_down) const {
  // They become our environment, and so must last.
  static std::string defaults;
  static loader::Follower follower;
  static loader::Journal journal;
  static std::vector<char*> room;
  for (const std::string& name : handed_down) {
    const std::string value = environment_variable(name.c_str());
    if (!value.empty()) defaults += fmt::format("{}={}{}", name, value, '\0');
  }
  follower.begin(images_.native(), defaults, journal);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  room.resize(follower.room_for(environ) / sizeof(char*) + 1);
  environ = follower.environment_for(loader::Program(arguments[0], true), arguments.data(), environ,
                                     static_cast<void*>(room.data()));
  write_file(images_ / loader::kDefaultsName, defaults, 0644);
  write_file(images_ / loader::kJournalName,
             {reinterpret_cast<const char*>(&journal), sizeof journal}, 0666);
}

std::vector<std::string> CountFolder::images() const {
  std::vector<std::string> paths;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(images_, failure)) {
    if (entry.path().extension() == image::kImageExtension &&
        fs::is_regular_file(entry.symlink_status()) && entry.file_size() != 0)
      paths.push_back(entry.path());
  }
  if (failure) {
    throw Error(
        "cannot read the counts in {}: {}. If the command empties that folder, "
        "set TMPDIR to another.",
        root_.string(), failure.message());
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
  return read_journal(images_ / loader::kJournalName);
}

}  // namespace truestack
