#include "source/viewpoint.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/text.h"
#include "base/text_fields.h"
#include "os/io/file_status.h"

namespace truestack {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";
constexpr int kMostLinks = 40;

// A profile's names are valid UTF-8, and have U+FFFD for each byte that was not. Returns the only
// entry that such a name can stand for.
std::string find_unspellable(const Descriptor& folder, const std::string& name) {
  const int fd = openat(folder.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(fd < 0 ? nullptr : fdopendir(fd), closedir);
  std::vector<std::string> found;
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    if (valid_utf8(entry->d_name) == name) found.emplace_back(entry->d_name);
  }
  return found.size() == 1 ? found.front() : "";
}

// Goes down a path one name at a time. The kernel would take an absolute link to our own root, and
// a link in /proc to wherever we may go.
class Walk {
 public:
  // `unenforced` is a user whose rights the kernel doesn't check for us.
  Walk(Descriptor root, const User* unenforced) : unenforced_(unenforced) {
    folders_.push_back(std::move(root));
  }

  std::optional<OpenedFile> open(std::string path) {
    rest_ = std::move(path);
    for (int links = 0; !rest_.empty() && links <= kMostLinks;) {
      const std::string name = take_name();
      if (name == ".." && folders_.size() > 1) folders_.pop_back();
      if (name == "." || name == "..") continue;
      Descriptor entry(
          openat(folders_.back().get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
      struct stat status{};
      if (fstat(entry.get(), &status) != 0) break;
      if (S_ISREG(status.st_mode)) return open_file(name, status);
      if (S_ISLNK(status.st_mode) && follow(entry, status)) {
        ++links;
      } else if (S_ISDIR(status.st_mode) && allows(status, S_IXOTH)) {
        note_move(entry, status);
        folders_.push_back(std::move(entry));
      } else {
        break;
      }
    }
    return std::nullopt;
  }

 private:
  std::string take_name() {
    std::string_view rest = rest_;
    const std::string name(take_until(rest, '/'));
    rest_ = std::string(rest);
    if (name.find(kReplacement) != std::string::npos)
      return find_unspellable(folders_.back(), name);
    return name.empty() ? "." : name;
  }

  bool allows(const struct stat& status, mode_t right) const {
    if (unenforced_ == nullptr) return true;
    const User& user = *unenforced_;
    const bool is_member =
        status.st_gid == user.gid || std::ranges::count(user.groups, status.st_gid) != 0;
    const mode_t for_others = is_member ? right << 3U : right;
    return (status.st_mode & (status.st_uid == user.uid ? right << 6U : for_others)) != 0;
  }

  // A change of its entries sets both of a folder's times, and a rename only one. But so does
  // overlayfs, to every folder above a container's first write.
  void note_move(const Descriptor& folder, const struct stat& status) {
    struct statfs volume{};
    if (unix_ns(status.st_ctim) > std::max(unix_ns(status.st_mtim), changed_unix_ns_) &&
        fstatfs(folder.get(), &volume) == 0 && volume.f_type != OVERLAYFS_SUPER_MAGIC)
      changed_unix_ns_ = unix_ns(status.st_ctim);
  }

  bool follow(const Descriptor& link, const struct stat& status) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlinkat(link.get(), "", target.data(), target.size());
    if (size <= 0) return false;
    target.resize(static_cast<size_t>(size));
    if (target.starts_with('/')) folders_.resize(1);
    rest_ = rest_.empty() ? target : target + "/" + rest_;
    changed_unix_ns_ = std::max(changed_unix_ns_, unix_ns(status.st_ctim));
    return true;
  }

  std::optional<OpenedFile> open_file(const std::string& name, const struct stat& seen) {
    Descriptor fd(openat(folders_.back().get(), name.c_str(),
                         O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    struct stat status{};
    if (fstat(fd.get(), &status) != 0 || status.st_ino != seen.st_ino || !S_ISREG(status.st_mode) ||
        !allows(status, S_IROTH))
      return std::nullopt;
    return OpenedFile{std::move(fd),
                      name,
                      rest_,
                      status.st_dev,
                      status.st_ino,
                      static_cast<uint64_t>(status.st_size),
                      unix_ns(status.st_mtim),
                      std::max(changed_unix_ns_, unix_ns(status.st_ctim))};
  }

  const User* unenforced_;
  std::vector<Descriptor> folders_;
  std::string rest_;
  int64_t changed_unix_ns_ = 0;
};

}  // namespace

std::optional<Viewpoint> Viewpoint::of(pid_t pid) {
  Viewpoint view{TargetRoot::of(pid), user_of(pid)};
  // These come last: if they can be read, the process was still there for the others.
  std::error_code failure;
  const std::string root =
      std::filesystem::read_symlink(fmt::format("/proc/{}/root", pid), failure);
  view.working_folder = std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), failure);
  if (failure || !view.user) return std::nullopt;
  if (root != "/" && view.working_folder.starts_with(root))
    view.working_folder.erase(0, root.size());
  return view;
}

std::optional<OpenedFile> Viewpoint::open(const std::string& path) const {
  if (!path.starts_with('/') || path.size() >= PATH_MAX || path.find('\0') != std::string::npos)
    return std::nullopt;
  Descriptor top(::open(root ? root->path().c_str() : "/", O_PATH | O_DIRECTORY | O_CLOEXEC));
  std::optional<FileRights> rights;
  if (user) rights.emplace(*user);
  return Walk(std::move(top), rights && !rights->are_taken() ? &*user : nullptr).open(path);
}

}  // namespace truestack
