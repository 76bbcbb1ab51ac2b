#include "agent/count/image_writer.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/error.h"
#include "os/io/descriptor.h"

namespace truestack::counter {
namespace {

constexpr size_t kBlockBytes = 2048;
constexpr size_t kMappingUnit = 64 * 1024;  // the largest size of a page
constexpr size_t kMostUnitsAtOnce = 16;
constexpr size_t kCommandBytes = 4096;

std::string read_command() {
  std::string text(kCommandBytes, '\0');
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  text.resize(
      static_cast<size_t>(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0)));
  // In a part of an argument, a secret could no longer be recognised.
  if (text.size() == kCommandBytes && !text.ends_with(std::string_view("\0\0", 2)))
    return text.substr(0, text.rfind('\0') + 1) + "...";
  // A process that sets its title pads it with zeros.
  return text.substr(0, text.find_last_not_of('\0') + 1);
}

std::string create_process_file(const std::string& folder) {
  // A process that calls exec needs a second file.
  for (int number = 0;; ++number) {
    std::string path =
        fmt::format("{}/{:010}-{:04}{}", folder, getpid(), number, image::kImageExtension);
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file.get() >= 0) {
      fchmod(file.get(), 0666);  // the process may become another user; the folder's name is secret
      return path;
    }
    if (errno != EEXIST)
      throw Error(fmt::format("cannot create {}: {}.", path, describe_errno(errno)));
  }
}

}  // namespace

std::string working_folder() {
  const int saved_errno = errno;
  std::array<char, PATH_MAX> path{};
  const bool is_known = getcwd(path.data(), path.size()) != nullptr;
  errno = saved_errno;
  return is_known ? path.data() : "";
}

ImageWriter::ImageWriter(const std::string& folder, std::string_view python_version) {
  if (!folder.empty()) path_ = create_process_file(folder);
  const std::string command = read_command();
  const std::string start = working_folder();
  Cursor cursor;
  header_ = add(cursor,
                image::Header{.signature = image::kSignature,
                              .sign = 1,
                              .pid = getpid(),
                              .parent_pid = getppid(),
                              .version_size = static_cast<uint32_t>(python_version.size()),
                              .command_size = static_cast<uint32_t>(command.size()),
                              .folder_size = static_cast<uint32_t>(start.size())},
                std::string(python_version) + command + start);
}

ImageWriter::~ImageWriter() {
  for (const std::span<char> mapping : mappings_) munmap(mapping.data(), mapping.size());
}

bool ImageWriter::introduce_function(uint32_t id) {
  if (id >= has_function_.size()) has_function_.resize(2 * size_t{id});
  if (has_function_[id]) return false;
  has_function_[id] = true;
  return true;
}

std::string ImageWriter::copy(int32_t sign) const {
  std::string bytes;
  for (const std::span<char> mapping : mappings_) bytes.append(mapping.data(), mapping.size());
  bytes.resize(bytes.size() - unused_.size());
  std::memcpy(bytes.data() + offsetof(image::Header, sign), &sign, sizeof sign);
  return bytes;
}

ImageWriter::Cursor ImageWriter::take_block(size_t size) {
  size = round_up(size, kBlockBytes);
  if (unused_.size() < size) {
    const size_t length =
        round_up(size, kMappingUnit * std::min(mappings_.size() + 1, kMostUnitsAtOnce));
    void* start = path_.empty() ? MAP_FAILED : map_from_file(length);
    if (start == MAP_FAILED)
      start = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    unused_ = mappings_.emplace_back(static_cast<char*>(start), length);
  }
  const Cursor block = unused_.first(size);
  unused_ = unused_.subspan(size);
  return block;
}

void* ImageWriter::map_from_file(size_t size) {
  const int saved_errno = errno;
  const Descriptor file(open(path_.c_str(), O_RDWR | O_CLOEXEC));
  const auto offset = static_cast<off_t>(file_size_);
  // Without its blocks, a write to the mapping would be a SIGBUS when the disk is full.
  int failure = file.get() < 0 ? errno : EINTR;
  while (file.get() >= 0 && failure == EINTR)
    failure = posix_fallocate(file.get(), offset, static_cast<off_t>(size));
  void* start = failure != 0
                    ? MAP_FAILED
                    : mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), offset);
  if (start != MAP_FAILED) {
    file_size_ += size;
  } else if (header_ != nullptr) {
    note(image::kOutOfSpace);
    path_.clear();
  } else {
    throw Error(fmt::format("cannot write {}: {}. Set TMPDIR to another folder.", path_,
                            describe_errno(failure != 0 ? failure : errno)));
  }
  errno = saved_errno;
  return start;
}

}  // namespace truestack::counter
