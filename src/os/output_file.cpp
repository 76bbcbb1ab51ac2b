#include "os/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/error.h"

namespace truestack {
namespace {

namespace fs = std::filesystem;

constexpr size_t kBufferBytes = 256 * 1024;
constexpr int kMaxLinks = 40;

// Also follows a link whose target doesn't exist yet, as open would.
fs::path follow_links(fs::path path) {
  for (int i = 0; i < kMaxLinks; ++i) {
    std::error_code error;
    const fs::path target = fs::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / target;
  }
  return path;
}

std::string temporary_name(const fs::path& destination, int fd) {
  return destination.parent_path() / fmt::format(".truestack-{}-{}.tmp", getpid(), fd);
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  struct stat existing{};
  const bool exists = path_ != "-" && stat(path_.c_str(), &existing) == 0;
  if (path_ == "-" || path_ == "/dev/stdout") {
    fd_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  } else if (exists && !S_ISREG(existing.st_mode)) {
    fd_ = Descriptor(open(path_.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    if (path_.empty() || (exists ? access(path_.c_str(), W_OK) != 0 : errno != ENOENT)) fail(errno);
    open_unnamed();
    if (fd_ && exists) fchmod(fd_.get(), existing.st_mode & 0777U);
  }
  if (!fd_) fail(errno);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::open_unnamed() {
  const fs::path destination = follow_links(fs::absolute(path_));
  destination_ = destination;
  // A file without a name leaves nothing behind if we are killed.
  fd_ = Descriptor(open(destination.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  if (fd_ || (errno != EOPNOTSUPP && errno != EISDIR)) return;
  for (int attempt = 0; !fd_ && attempt < 100; ++attempt) {
    const std::string name = temporary_name(destination, attempt);
    fd_ = Descriptor(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666));
    if (fd_) temporary_ = name;
  }
}

void OutputFile::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void OutputFile::flush() {
  std::string_view rest = buffer_;
  while (!rest.empty()) {
    const ssize_t written = ::write(fd_.get(), rest.data(), rest.size());
    if (written < 0 && errno != EINTR) {
      buffer_.clear();
      fail(errno);
    }
    if (written > 0) rest.remove_prefix(static_cast<size_t>(written));
  }
  buffer_.clear();
}

void OutputFile::publish() {
  flush();
  if (!published_ && !destination_.empty()) give_name();
  published_ = true;
}

void OutputFile::give_name() {
  if (temporary_.empty()) {
    const std::string self = fmt::format("/proc/self/fd/{}", fd_.get());
    const auto link_as = [&](const std::string& name) {
      return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(destination_)) return;
    // linkat cannot replace a file. A kill before the rename leaves both, and each is whole.
    const std::string name = temporary_name(destination_, fd_.get());
    if (errno != EEXIST || !link_as(name)) fail(errno);
    temporary_ = name;
  }
  if (std::rename(temporary_.c_str(), destination_.c_str()) != 0) fail(errno);
  temporary_.clear();
}

void OutputFile::fail(int code) const {
  std::string_view remedy = "Choose another output with -o.";
  if (code == ENOSPC || code == EDQUOT)
    remedy = "Free some space, or choose another output with -o.";
  if (code == ENOENT) remedy = "Create its folder, or choose another output with -o.";
  throw Error(fmt::format("cannot write {}: {}. {}", path_ == "-" ? "standard output" : path_,
                          describe_errno(code), remedy));
}

}  // namespace truestack
