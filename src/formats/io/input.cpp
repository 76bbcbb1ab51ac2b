#include "formats/io/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>

#include "base/encoding.h"
#include "base/error.h"
#include "formats/io/compression.h"
#include "formats/io/limits.h"
#include "formats/io/progress.h"
#include "os/io/descriptor.h"
#include "os/libc_gaps.h"

namespace truestack {
namespace {

constexpr size_t kReadBytes = 64 * 1024;

// UTF-32 comes first, because its little-endian mark starts like that of UTF-16.
constexpr auto kByteOrderMarks =
    std::to_array<std::pair<std::string_view, const char*>>({{{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                                                             {{"\0\0\xFE\xFF", 4}, "UTF-32BE"},
                                                             {"\xFF\xFE", "UTF-16LE"},
                                                             {"\xFE\xFF", "UTF-16BE"}});

[[noreturn]] void fail(std::string_view name) {
  throw Error(fmt::format("cannot read {}: {}.", name, describe_errno(errno)));
}

class FileSource final : public Source {
 public:
  FileSource(Descriptor fd, std::string name, uint64_t size)
      : fd_(std::move(fd)), name_(std::move(name)), progress_("Reading", size) {}

  bool append_to(std::string& buffer) override {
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

class DecodedSource final : public Source {
 public:
  DecodedSource(Input encoded, const char* encoding)
      : encoded_(std::move(encoded)), encoding_(encoding) {}

  bool append_to(std::string& buffer) override {
    const std::string_view block = encoded_.peek(kReadBytes);
    if (block.empty()) return false;
    std::string_view rest = block;
    const auto text = take_as_utf8(rest, encoding_);
    if (!text) {
      throw Error(fmt::format(
          "{} cannot be read as {}, which its byte order mark declares. Save it as UTF-8.",
          encoded_.name(), encoding_));
    }
    // Part of a character is all that is left. Readers must see that the last line is not whole.
    buffer += text->empty() ? "\uFFFD" : *text;
    encoded_.skip(block.size() - (text->empty() ? 0 : rest.size()));
    return true;
  }

  bool was_cut_off() const override { return encoded_.was_cut_off(); }

 private:
  Input encoded_;
  const char* encoding_;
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
  for (const auto& [mark, encoding] : kByteOrderMarks) {
    if (peek(mark.size()) == mark) source_ = std::make_unique<DecodedSource>(detach(), encoding);
  }
  if (peek(3) == "\xEF\xBB\xBF") take(3);
}

}  // namespace truestack
