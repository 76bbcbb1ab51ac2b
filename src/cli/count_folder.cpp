#include "cli/count_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "base/error.h"
#include "formats/counter/counter.h"
#include "formats/counter/image.h"
#include "os/output_file.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPreloadSeparators = ": ";

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path make_root() {
  for (const std::string& base :
       {variable("TMPDIR"), std::string("/tmp"), std::string("/var/tmp"), std::string("/dev/shm"),
        variable("XDG_RUNTIME_DIR"), variable("HOME")}) {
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

CountFolder::CountFolder(std::string_view library) : root_(make_root()) {
  // A counted process may become another user. Those can't list the root, and so can only find the
  // images through the environment of a counted process.
  std::random_device random;
  images_ = root_ / fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  try {
    OutputFile file(root_ / image::kLibraryName);
    file.write(library);
    file.publish();
    fs::permissions(file.path(), fs::perms{0755});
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

void CountFolder::add_to_environment() const {
  std::string preload;
  const std::string inherited = variable("LD_PRELOAD");
  for (std::string_view rest = inherited; !rest.empty();) {
    const std::string_view library = rest.substr(0, rest.find_first_of(kPreloadSeparators));
    rest.remove_prefix(std::min(library.size() + 1, rest.size()));
    // A process has one counter: under an outer `count`, ours.
    if (!library.empty() && !library.ends_with(image::kLibraryName))
      preload += fmt::format("{}:", library);
  }
  setenv("LD_PRELOAD", (preload + (root_ / image::kLibraryName).string()).c_str(), 1);
  setenv(image::kFolderVariable, images_.c_str(), 1);
  // A program built with AddressSanitizer otherwise refuses to start after any preloaded library.
  setenv("ASAN_OPTIONS", ("verify_asan_link_order=0:" + variable("ASAN_OPTIONS")).c_str(), 1);
}

std::vector<fs::path> CountFolder::files(std::string_view extension) const {
  std::vector<fs::path> paths;
  std::error_code failure;
  for (const fs::directory_entry& entry : fs::directory_iterator(images_, failure)) {
    if (entry.path().extension() == extension && fs::is_regular_file(entry.symlink_status()) &&
        entry.file_size() != 0)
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

std::vector<std::string> CountFolder::refusals() const {
  constexpr size_t kLongest = 1000;
  std::vector<std::string> causes;
  for (const fs::path& path : files(image::kRefusalExtension)) {
    std::string cause(Input(path).take(kLongest));
    if (std::ranges::count(causes, cause) == 0) causes.push_back(std::move(cause));
  }
  return causes;
}

bool CountFolder::read(Profile& profile) const {
  Input input("the counter's file", std::make_unique<Concatenation>(files(image::kImageExtension)));
  ForwardingSink nowhere({});
  read_counter_images(input, profile, nowhere);
  return profile.processes.size() > 1;
}

}  // namespace truestack
