#include "os/io/staged_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/fs.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstdio>

#include "os/self/user.h"

namespace truestack {
namespace {

std::string temporary_name(int number) {
  return fmt::format(".truestack-{}-{}.tmp", getpid(), number);
}

}  // namespace

StagedFile::StagedFile(const std::string& folder)
    : file_(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666)) {
  constexpr int kMostAttempts = 100;
  const bool needs_name = !file_ && (errno == EOPNOTSUPP || errno == EISDIR);
  for (int attempt = 0; needs_name && !file_ && attempt < kMostAttempts; ++attempt) {
    const std::string name = folder + "/" + temporary_name(attempt);
    file_ = Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666));
    if (file_) temporary_ = name;
  }
  if (!file_) return;
  flock(fd(), LOCK_EX | LOCK_NB);
  give_to_caller(fd());
}

StagedFile& StagedFile::operator=(StagedFile&& other) noexcept {
  std::swap(file_, other.file_);
  std::swap(temporary_, other.temporary_);
  return *this;
}

StagedFile::~StagedFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool StagedFile::copy_from(const StagedFile& other) const {
  constexpr size_t kBlock = 1U << 24U;
  if (ftruncate(fd(), 0) != 0 || lseek(fd(), 0, SEEK_SET) != 0) return false;
  for (off_t offset = 0;;) {
    const ssize_t copied = sendfile(fd(), other.fd(), &offset, kBlock);
    if (copied == 0 || (copied < 0 && errno != EINTR)) return copied == 0;
  }
}

bool StagedFile::link_as(int folder, const std::string& name) const {
  return linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", fd()).c_str(), folder, name.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

bool StagedFile::take_free_name(const Descriptor& folder, const std::string& name) {
  if (temporary_.empty()) return link_as(folder.get(), name);
  // FAT has no links, and NFS no rename that refuses to replace.
  if (syscall(SYS_renameat2, AT_FDCWD, temporary_.c_str(), folder.get(), name.c_str(),
              RENAME_NOREPLACE) != 0) {
    if (errno == EEXIST) return false;
    const Descriptor claim(
        openat(folder.get(), name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
    return claim && replace(folder, name);
  }
  temporary_.clear();
  return true;
}

bool StagedFile::replace(const Descriptor& folder, const std::string& name) {
  if (!temporary_.empty()) {
    if (renameat(AT_FDCWD, temporary_.c_str(), folder.get(), name.c_str()) != 0) return false;
    temporary_.clear();
    return true;
  }
  // linkat cannot replace a file. A kill before the rename leaves both, and each is whole.
  const std::string step = temporary_name(fd());
  if (!link_as(folder.get(), step)) return false;
  if (renameat(folder.get(), step.c_str(), folder.get(), name.c_str()) == 0) return true;
  const int failure = errno;
  unlinkat(folder.get(), step.c_str(), 0);
  errno = failure;
  return false;
}

}  // namespace truestack
