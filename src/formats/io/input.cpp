#include "formats/io/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "formats/io/compression.h"
#include "formats/io/limits.h"
#include "formats/io/progress.h"
#include "formats/io/wide_text.h"
#include "os/io/descriptor.h"

namespace truestack {
namespace {

[[noreturn]] void fail(std::string_view name) {
  throw Error(fmt::format("cannot read {}: {}.", name, describe_errno(errno)));
}

class FileSource final : public Source {
 public:
  FileSource(Descriptor fd, std::string name, uint64_t size)
      : fd_(std::move(fd)), name_(std::move(name)), progress_("Reading", size) {}

  bool append_to(std::string& buffer) override {
    constexpr size_t kReadBytes = 64 * 1024;
    const size_t held = buffer.size();
    buffer.resize(held + kReadBytes);
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd_.get(), &buffer[held], kReadBytes));
    if (got < 0) fail(name_);
    buffer.resize(held + static_cast<size_t>(got));
    progress_.advance(static_cast<uint64_t>(got));
    read_bytes_ += static_cast<uint64_t>(got);
    return got > 0;
  }

  uint64_t stored_bytes() const override { return read_bytes_; }

 private:
  Descriptor fd_;
  std::string name_;
  Progress progress_;
  uint64_t read_bytes_ = 0;
};

}  // namespace

Input::Input(const std::string& path)
    : name_(path == "-" ? "standard input" : path), path_(path == "-" ? "" : path) {
  Descriptor fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                            : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!fd || fstat(fd.get(), &status) != 0) fail(name_);
  const bool is_regular = S_ISREG(status.st_mode) && lseek(fd.get(), 0, SEEK_CUR) == 0;
  if (is_regular) regular_file_ = fd.get();
  source_ = std::make_unique<FileSource>(std::move(fd), name_, is_regular ? status.st_size : 0);
  undo_gzip();
}

Input::Input(std::string name, std::unique_ptr<Source> source)
    : name_(std::move(name)), source_(std::move(source)), ended_(!source_) {}

Input Input::from_bytes(std::string bytes) {
  Input input("the data", nullptr);
  input.buffer_ = std::move(bytes);
  input.undo_gzip();
  return input;
}

void Input::fill(size_t size) {
  if (ended_) return;
  if (before_block) before_block();
  buffer_.erase(0, std::exchange(position_, 0));
  while (!ended_ && buffer_.size() < size) ended_ = !source_->append_to(buffer_);
}

std::string_view Input::take_rest() {
  const std::string_view rest = take(kWholeFileLimit.most + 1);
  kWholeFileLimit.check(rest.size(), name_);
  return rest;
}

// Hands the unread bytes to another Input, so that a decoder can be put in between.
Input Input::detach() {
  Input inner(name_, std::move(source_));
  inner.buffer_ = std::exchange(buffer_, {});
  inner.position_ = std::exchange(position_, 0);
  inner.ended_ = std::exchange(ended_, false);
  regular_file_ = -1;
  return inner;
}

void Input::undo_gzip() {
  // Twice, because people gzip formats that are gzipped already.
  for (int layer = 0; layer < 2 && peek(3) == "\x1f\x8b\x08"; ++layer) source_ = gunzip(detach());
}

void Input::decode_as_text() {
  if (std::exchange(is_text_, true)) return;
  if (const auto encoding = find_wide_encoding(peek(256))) {
    source_ = narrow_to_utf8(detach(), *encoding);
  }
  if (peek(3) == "\xEF\xBB\xBF") take(3);
}

}  // namespace truestack
