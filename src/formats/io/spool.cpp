#include "formats/io/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "base/error.h"
#include "formats/io/progress.h"
#include "os/io/temporary_file.h"
#include "os/libc_gaps.h"

namespace truestack {
namespace {

constexpr size_t kMemoryBytes = 4U << 20U;

class RangeSource final : public Source {
 public:
  RangeSource(const Spool& spool, uint64_t begin, uint64_t end, std::string job)
      : spool_(spool), at_(begin), end_(end), progress_(std::move(job), end - begin) {}

  bool append_to(std::string& buffer) override {
    const std::string block = spool_.read(at_, std::min<uint64_t>(end_ - at_, 64 * 1024));
    buffer += block;
    at_ += block.size();
    progress_.advance(block.size());
    return !block.empty();
  }

  uint64_t stored_bytes() const override { return std::min(at_, spool_.stored_bytes()); }

 private:
  const Spool& spool_;
  uint64_t at_;
  uint64_t end_;
  Progress progress_;
};

}  // namespace

Spool::Spool(Input& input) {
  struct stat status{};
  if (input.regular_file() >= 0 && fstat(input.regular_file(), &status) == 0) {
    file_ = Descriptor(fcntl(input.regular_file(), F_DUPFD_CLOEXEC, 3));
    if (file_) {
      stored_bytes_ = file_bytes_ = static_cast<uint64_t>(status.st_size);
      return;
    }
  }
  for (auto block = input.peek_some(); !block.empty(); block = input.peek_some()) {
    append(block);
    input.skip(block.size());
  }
  stored_bytes_ = input.stored_bytes();
}

void Spool::append(std::string_view bytes) {
  tail_ += bytes;
  if (tail_.size() >= kMemoryBytes) spill();
}

void Spool::spill() {
  if (!file_) file_ = open_nameless_file();
  if (!file_ || !write_all(file_.get(), tail_)) {
    const std::string cause = describe_errno(errno);
    throw Error(
        fmt::format("cannot write a temporary file in {}: {}. Set TMPDIR to a folder with room.",
                    temporary_folder(), cause));
  }
  file_bytes_ += tail_.size();
  tail_.clear();
}

std::string Spool::read(uint64_t offset, uint64_t size) const {
  if (offset >= this->size()) return {};
  size = std::min(size, this->size() - offset);
  std::string bytes(offset < file_bytes_ ? std::min(size, file_bytes_ - offset) : 0, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t got = TEMP_FAILURE_RETRY(
        pread(file_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done)));
    if (got <= 0) {
      throw Error(fmt::format("cannot read the input: {}.",
                              got == 0 ? "it shrank while it was read" : describe_errno(errno)));
    }
    done += static_cast<size_t>(got);
  }
  if (bytes.size() < size) {
    bytes.append(tail_, offset + bytes.size() - file_bytes_, size - bytes.size());
  }
  return bytes;
}

Input Spool::stream(uint64_t begin, uint64_t end, std::string name, std::string job) const {
  return {std::move(name), std::make_unique<RangeSource>(*this, begin, end, std::move(job))};
}

}  // namespace truestack
