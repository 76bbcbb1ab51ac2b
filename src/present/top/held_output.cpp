#include "present/top/held_output.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>

#include "base/error.h"
#include "os/io/temporary_file.h"

namespace truestack {
namespace {

// Points a standard descriptor elsewhere for as long as it lives, if it is a terminal.
class Diversion {
 public:
  Diversion(int fd, const Descriptor& target)
      : fd_(fd), original_(isatty(fd) != 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1) {
    if (original_) dup2(target.get(), fd_);
  }
  Diversion(const Diversion&) = delete;
  Diversion& operator=(const Diversion&) = delete;
  ~Diversion() {
    if (original_) dup2(original_.get(), fd_);
  }

 private:
  int fd_;
  Descriptor original_;
};

}  // namespace

HeldOutput::HeldOutput() : terminal_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)) {
  file_ = open_nameless_file(O_APPEND);
  if (!file_) {
    const std::string cause = describe_errno(errno);
    throw Error(
        fmt::format("cannot keep the command's output in {}: {}. Set TMPDIR to another folder.",
                    temporary_folder(), cause));
  }
}

void HeldOutput::launch(std::optional<Child>& child, const std::vector<std::string>& command,
                        bool keeps_root) const {
  const Diversion input(STDIN_FILENO, Descriptor(open("/dev/null", O_RDONLY | O_CLOEXEC)));
  const Diversion output(STDOUT_FILENO, file_);
  const Diversion errors(STDERR_FILENO, file_);
  child.emplace(command, keeps_root);
}

void HeldOutput::pass_on() {
  std::array<char, 16 * 1024> buffer{};
  for (;;) {
    const ssize_t size = pread(file_.get(), buffer.data(), buffer.size(), passed_on_);
    if (size <= 0) return;
    const ssize_t written = write(terminal_.get(), buffer.data(), static_cast<size_t>(size));
    if (written <= 0) return;
    passed_on_ += written;
  }
}

}  // namespace truestack
