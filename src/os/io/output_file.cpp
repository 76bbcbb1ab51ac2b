#include "os/io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/limits.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include <cerrno>
#include <filesystem>

#include "base/text_fields.h"
#include "os/io/file_status.h"
#include "os/io/temporary_file.h"
#include "os/self/user.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 256 * 1024;
constexpr int kMaxLinks = 40;

fs::path real_folder_of(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored).parent_path(), ignored);
}

bool lists_descriptors(const fs::path& folder) {
  return folder.native().starts_with("/proc/") && folder.filename() == "fd";
}

// Also follows a link whose target doesn't exist yet, as open would. It stops at a descriptor, as
// behind /dev/stderr, which stands for a stream and not for the file that the stream goes to.
fs::path follow_links(fs::path path) {
  for (int i = 0; i < kMaxLinks; ++i) {
    path = real_folder_of(path) / path.filename();
    std::error_code error;
    const fs::path target = fs::read_symlink(path, error);
    if (error || lists_descriptors(path.parent_path())) break;
    path = path.parent_path() / target;
  }
  return path;
}

bool is_unchanged(const struct stat& a, const struct stat& b) {
  return is_same_file(a, b) && a.st_size == b.st_size && a.st_mtim.tv_sec == b.st_mtim.tv_sec &&
         a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

Descriptor duplicate_for_writing(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY)
    return Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 3));
  errno = EBADF;
  return {};
}

// False if the owner or the group can't be kept.
bool copy_rights(int from, const struct stat& status, int to) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  struct stat own{};
  if (fstat(to, &own) != 0) return false;
  const bool has_owner = own.st_uid == status.st_uid && own.st_gid == status.st_gid;
  if (!has_owner && fchown(to, status.st_uid, status.st_gid) != 0) return false;
  fchmod(to, status.st_mode & 0777U);
  std::string list(XATTR_SIZE_MAX, '\0');
  if (const ssize_t size = fgetxattr(from, kAccessList, list.data(), list.size()); size > 0)
    fsetxattr(to, kAccessList, list.data(), static_cast<size_t>(size), 0);
  return true;
}

// It may have been deleted meanwhile. A link in its place could lead root anywhere.
Descriptor reopen_folder(const std::string& path) {
  std::error_code error;
  errno = fs::weakly_canonical(path, error) == path ? make_folders(path) : ELOOP;
  if (errno != 0) return {};
  Descriptor folder(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fs::read_symlink(fmt::format("/proc/self/fd/{}", folder.get()), error) == path)
    return folder;
  errno = ELOOP;
  return {};
}

std::string numbered(const NewName& name, int number) {
  return number == 1 ? name.stem + name.extension
                     : fmt::format("{}-{}{}", name.stem, number, name.extension);
}

// The name that it took, or nothing with errno set.
std::optional<std::string> take_numbered_name(StagedFile& file, const Descriptor& folder,
                                              const NewName& name) {
  for (int number = 1;; ++number) {
    if (file.take_free_name(folder, numbered(name, number))) return numbered(name, number);
    if (errno != EEXIST) return std::nullopt;
  }
}

}  // namespace

OutputFile::OutputFile(const Destination& destination) {
  std::visit([this](const auto& chosen) { open_at(chosen); }, destination);
  if (!file_) throw Error(failure(errno));
}

void OutputFile::open_at(const std::string& path) {
  asked_path_ = path_ = path;
  struct stat existing{};
  if (path != "-" && stat(path.c_str(), &existing) == 0) {
    old_ = existing;
  } else if (path != "-" && (errno != ENOENT || path.empty())) {
    throw Error(failure(errno));
  }
  const std::string real_path = path == "-" ? "" : follow_links(path);
  if (open_stream(real_path)) return;
  if (old_ && access(path.c_str(), W_OK) != 0) throw Error(failure(errno));
  stage(real_path);
  const size_t dot = std::min(name_.find('.', 1), name_.size());
  numbered_ = {name_.substr(0, dot), name_.substr(dot)};
}

void OutputFile::open_at(const NewName& name) {
  path_ = numbered(name, 1);
  numbered_ = {std::string(base_name(name.stem)), name.extension};
  stage(path_);
}

// False if the path is that of an ordinary file.
bool OutputFile::open_stream(const std::string& real_path) {
  const fs::path real = real_path;
  std::optional<int> own;
  if (path_ == "-") own = STDOUT_FILENO;
  if (real.parent_path() == real_folder_of("/proc/self/fd/0") ||
      real.parent_path() == real_folder_of("/proc/thread-self/fd/0"))
    own = parse_integer<int>(real.filename().native());
  // After `-o log 2>>log`, replacing the file would lose all else that is written to it.
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream{};
    if (!own && old_ && S_ISREG(old_->st_mode) && fstat(fd, &stream) == 0 &&
        is_same_file(stream, *old_))
      own = fd;
  }
  if (own) {
    file_ = StagedFile(duplicate_for_writing(*own));
  } else if (lists_descriptors(real.parent_path()) || (old_ && !S_ISREG(old_->st_mode))) {
    file_ = StagedFile(Descriptor(open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)));
  } else {
    return false;
  }
  return true;
}

void OutputFile::stage(const std::string& path) {
  folder_ = real_folder_of(path);
  name_ = fs::path(path).filename();
  file_ = StagedFile(folder_);
}

void OutputFile::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void OutputFile::flush() {
  check_for_spoiling();
  const bool is_written = write_all(file_.fd(), buffer_);
  const int code = errno;
  if (spare_ && !(is_written && write_all(spare_.fd(), buffer_))) spare_ = {};
  written_ += std::ssize(buffer_);
  buffer_.clear();
  if (!is_written) throw Error(failure(code));
}

// Once someone else has written to the file, it is theirs.
void OutputFile::check_for_spoiling() {
  struct stat status{};
  if (state_ != State::Named || is_stream() || fstat(file_.fd(), &status) != 0 ||
      status.st_size == written_)
    return;
  if (!spare_)
    throw Error("another program wrote over {}. {}.", path_, choose("output", "another output"));
  file_ = std::exchange(spare_, {});
  state_ = State::Spoiled;
}

void OutputFile::show() {
  flush();
  if (state_ != State::Staged) return;
  if (!is_stream()) {
    spare_ = StagedFile(open_nameless_file());
    if (spare_ && !spare_.copy_from(file_)) spare_ = {};
    // Making a folder again now could be in the way of the program that has just deleted it.
    if (access(folder_.c_str(), F_OK) != 0 || !take_name()) return;
  }
  state_ = State::Named;
}

std::optional<std::string> OutputFile::publish() {
  flush();
  if (!is_stream()) {
    // Some file systems report a full disk only now.
    if (fdatasync(file_.fd()) != 0 && errno != EINVAL) throw Error(failure(errno));
    if (state_ != State::Named || !is_in_place()) {
      // A file that has had a name can't be given one again.
      const bool is_placed = (state_ == State::Staged && take_name()) ||
                             (reopen_folder(folder_) && restage(folder_) && take_name());
      if (!is_placed) rescue(errno);
    }
    flock(file_.fd(), LOCK_UN);
  }
  state_ = State::Named;
  if (asked_path_.empty() || path_ == asked_path_) return std::nullopt;
  return fmt::format("something else wrote {} meanwhile. That file was kept, and this one is {}.",
                     asked_path_, path_);
}

void OutputFile::take_rights_from(const OutputFile& other) {
  if (!other.old_ || other.is_stream()) return;
  std::ignore = fchown(file_.fd(), other.old_->st_uid, other.old_->st_gid);
  fchmod(file_.fd(), other.old_->st_mode & 0777U);
}

void OutputFile::withdraw() {
  if (state_ == State::Named && !is_stream() && is_in_place())
    unlink((fs::path(folder_) / name_).c_str());
}

bool OutputFile::is_in_place() const {
  struct stat ours{};
  struct stat named{};
  return fstat(file_.fd(), &ours) == 0 && lstat((fs::path(folder_) / name_).c_str(), &named) == 0 &&
         is_same_file(ours, named);
}

bool OutputFile::restage(const std::string& folder) {
  StagedFile copy(folder);
  if (!copy || !copy.copy_from(file_) || (fdatasync(copy.fd()) != 0 && errno != EINVAL))
    return false;
  if (old_) fchmod(copy.fd(), old_->st_mode & 0777U);
  file_ = std::move(copy);
  return true;
}

bool OutputFile::take_name() {
  const Descriptor folder = reopen_folder(folder_);
  if (!folder) return false;
  if (old_ && replace_old(folder)) return true;
  const auto name = take_numbered_name(file_, folder, numbered_);
  if (!name) return false;
  if (*name != name_) {
    const bool is_beside = real_folder_of(path_) == folder_;
    path_ = is_beside ? fs::path(path_).replace_filename(*name) : fs::path(folder_) / *name;
    name_ = *name;
  }
  return true;
}

// The lock shuts out a truestack that is still writing the file, or is about to replace it too.
bool OutputFile::replace_old(const Descriptor& folder) {
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  Descriptor old(openat(folder.get(), name_.c_str(), O_RDWR | kFlags));
  if (!old) old = Descriptor(openat(folder.get(), name_.c_str(), O_WRONLY | kFlags));
  struct stat opened{};
  struct stat named{};
  if ((old && flock(old.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) ||
      fstat(old.get(), &opened) != 0 || !is_unchanged(opened, *old_) ||
      fstatat(folder.get(), name_.c_str(), &named, AT_SYMLINK_NOFOLLOW) != 0 ||
      !is_same_file(opened, named))
    return false;
  if (copy_rights(old.get(), opened, file_.fd()) && file_.replace(folder, name_)) return true;
  // It is another user's, or is mounted there, as a container's single file is.
  StagedFile in_place(std::move(old));
  if (!in_place.copy_from(file_)) rescue(errno);
  file_ = std::move(in_place);
  return true;
}

void OutputFile::rescue(int code) {
  const std::string temporary = temporary_folder();
  const Descriptor folder(open(temporary.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  const bool is_copied = restage(temporary) && fchmod(file_.fd(), 0600) == 0;
  const auto name = is_copied ? take_numbered_name(file_, folder, numbered_) : std::nullopt;
  if (!name) throw Error(failure(code));
  throw Error(fmt::format("cannot write {}: {}. It is in {}/{} instead.", path_,
                          describe_errno(code), temporary, *name));
}

Notice OutputFile::failure(int code) const {
  std::string_view first;
  if (code == ENOSPC || code == EDQUOT) first = "Free some space, or ";
  if (code == ENOENT) first = "Create its folder, or ";
  return {"cannot write {}: {}. {}{}.", path_ == "-" ? "standard output" : path_,
          describe_errno(code), first, choose("output", "another output")};
}

}  // namespace truestack
