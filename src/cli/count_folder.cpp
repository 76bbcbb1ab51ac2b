#include "cli/count_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <random>
#include <tuple>

#include "agent/loader/follower.h"
#include "base/error.h"
#include "base/text_fields.h"
#include "cli/count_journal.h"
#include "formats/counter/counter.h"
#include "formats/counter/image.h"
#include "formats/counter/process.h"
#include "os/io/output_file.h"
#include "os/self/environment.h"
#include "present/text/words.h"

namespace truestack {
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

void write_file(const fs::path& path, std::string_view bytes, unsigned mode) {
  OutputFile file(path);
  file.write(bytes);
  file.publish();
  fs::permissions(path, fs::perms{mode});
}

CountedProcess process_in(const fs::path& image) {
  Input input(image);
  return read_counted_process(input);
}

// The files one after the other, each up to a whole word.
class Concatenation final : public Source {
 public:
  explicit Concatenation(std::vector<fs::path> paths) : paths_(std::move(paths)) {}

  bool append_to(std::string& buffer) override {
    if (next_ == paths_.size()) return false;
    Input input(paths_[next_++]);
    for (std::string_view bytes; !(bytes = input.take(1U << 20U)).empty();)
      buffer += bytes.substr(0, bytes.size() - bytes.size() % image::kAlignment);
    return true;
  }

 private:
  std::vector<fs::path> paths_;
  size_t next_ = 0;
};

}  // namespace

CountFolder::CountFolder(std::string_view counter, std::string_view loader) : root_(make_root()) {
  // A counted process may become another user. Those can't list the root, and so can only find the
  // images through the environment of a counted process.
  std::random_device random;
  images_ = root_ / fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  try {
    write_file(root_ / loader::kCounterName, counter, 0755);
    write_file(root_ / loader::kLoaderName, loader, 0755);
    fs::create_directory(images_);
    fs::permissions(images_, fs::perms{01733});
    fs::permissions(root_, fs::perms{0711});
  } catch (const std::exception& error) {
    remove();
    throw Error(fmt::format("{} Or set TMPDIR to another folder.", error.what()));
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
  try {
    write_file(images_ / loader::kDefaultsName, defaults, 0644);
    write_file(images_ / loader::kJournalName,
               {reinterpret_cast<const char*>(&journal), sizeof journal}, 0666);
  } catch (const std::exception& error) {
    throw Error(fmt::format("{} Or set TMPDIR to another folder.", error.what()));
  }
}

std::vector<fs::path> CountFolder::images() const {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(images_, failure)) {
    if (entry.path().extension() == image::kImageExtension &&
        fs::is_regular_file(entry.symlink_status()) && entry.file_size() != 0)
      paths.push_back(entry.path());
  }
  if (failure) {
    throw Error(
        fmt::format("cannot read the counts in {}: {}. If the command empties that folder, "
                    "set TMPDIR to another.",
                    root_.string(), failure.message()));
  }
  std::ranges::sort(paths);
  return paths;
}

void CountFolder::read(Profile& profile) const {
  Input input("the counter's file", std::make_unique<Concatenation>(images()));
  ForwardingSink nowhere({});
  read_counter_images(input, profile, nowhere);
  const std::vector<std::string> causes = read_journal(images_ / loader::kJournalName).causes;
  if (profile.processes.size() == 1) {
    throw Error("nothing was counted: " +
                (causes.empty() ? "the command ran no Python code, or had it run out of reach, as "
                                  "sudo and docker do. Put 'truestack count --' directly before "
                                  "the Python command."
                                : join(causes, " ")));
  }
  std::vector<std::string>& omissions = profile.info.omissions;
  for (const std::string& cause : causes)
    omissions.push_back("a process was not counted: " + cause);
  profile.warnings.insert(profile.warnings.end(), omissions.begin(), omissions.end());
}

std::vector<UnfinishedProcess> CountFolder::unfinished() const {
  std::map<int64_t, int> deaths = deaths_;
  deaths.merge(read_journal(images_ / loader::kJournalName).deaths);
  // An image's name begins with its pid. After an exec, the last one tells.
  std::map<int64_t, fs::path> last_images;
  for (const fs::path& path : images()) {
    const std::string name = path.filename();
    const auto pid = parse_integer<int64_t>(std::string_view(name).substr(0, name.find('-')));
    if (pid && deaths.contains(*pid)) last_images[*pid] = path;
  }
  std::vector<UnfinishedProcess> processes;
  for (const auto& [pid, path] : last_images) {
    const CountedProcess process = process_in(path);
    processes.push_back({pid, deaths[pid], process.command, process.last_seen});
  }
  return processes;
}

std::set<CountedFile> CountFolder::files() const {
  std::set<CountedFile> files;
  for (const fs::path& path : images()) {
    struct stat owner{};
    if (lstat(path.c_str(), &owner) != 0) continue;
    for (CountedFile file : process_in(path).files) {
      // A process writes its own image, and only root can have become someone else.
      if (owner.st_uid != 0) std::tie(file.uid, file.gid) = std::pair(owner.st_uid, owner.st_gid);
      files.insert(std::move(file));
    }
  }
  return files;
}

}  // namespace truestack
