#include "record/rolling/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <sstream>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "os/io/file_status.h"
#include "os/self/user.h"

namespace truestack {
namespace {

constexpr const char* kList = ".truestack-rolled";
constexpr const char* kNextList = ".truestack-rolled.new";
constexpr int kOpenFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

}  // namespace

RollingFolder::RollingFolder(std::string path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {
  const auto failure = [&](int code) {
    return Error("cannot record into {}: {}. With {}, {} names a folder.", path_,
                 describe_errno(code), setting("every"), setting("output"));
  };
  const int unmade = make_folders(path_);
  folder_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) throw failure(errno == ENOENT && unmade != 0 ? unmade : errno);
  if (flock(folder_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(
        fmt::format("another recording is rolling into {}. Give each a folder of its own.", path_));
  }
  read_list();
  if (!rewrite_list()) throw failure(errno);
}

std::optional<RollingFolder::Entry> RollingFolder::look_at(const std::string& name) const {
  struct stat file{};
  if (name.find('/') != std::string::npos ||
      fstatat(folder_.get(), name.c_str(), &file, AT_SYMLINK_NOFOLLOW) != 0 ||
      !S_ISREG(file.st_mode))
    return std::nullopt;
  return Entry{name, static_cast<uint64_t>(file.st_size), unix_ns(file.st_mtim)};
}

// A file's last line is the one that counts.
void RollingFolder::read_list() {
  std::istringstream lines(
      read_to_end(Descriptor(openat(folder_.get(), kList, O_RDONLY | kOpenFlags))).value_or(""));
  std::vector<std::string> names;
  std::unordered_map<std::string, Entry> entries;
  for (std::string line; std::getline(lines, line);) {
    Entry entry;
    if (!(std::istringstream(line) >> entry.name >> entry.bytes >> entry.changed_ns)) continue;
    if (entries.insert_or_assign(entry.name, entry).second) names.push_back(entry.name);
  }
  for (const std::string& name : names) {
    const Entry& listed = entries[name];
    const std::optional<Entry> found = look_at(name);
    if (!found || (listed.changed_ns != 0 && listed != *found)) continue;
    finished_.push_back(*found);
    bytes_ += found->bytes;
  }
}

std::string RollingFolder::line_of(const Entry& entry) {
  ++lines_;
  return fmt::format("{} {} {}\n", entry.name, entry.bytes, entry.changed_ns);
}

bool RollingFolder::rewrite_list() {
  lines_ = 0;
  std::string text;
  for (const Entry& entry : finished_) text += line_of(entry);
  for (const std::string& name : unfinished_) text += line_of({name});
  unlinkat(folder_.get(), kNextList, 0);
  const Descriptor file(
      openat(folder_.get(), kNextList, O_WRONLY | O_CREAT | O_EXCL | kOpenFlags, 0644));
  if (file) give_to_caller(file.get());
  is_list_behind_ = !file || !write_all(file.get(), text) ||
                    renameat(folder_.get(), kNextList, folder_.get(), kList) != 0;
  return !is_list_behind_;
}

// On a full disk the list falls behind, and catches up once there is room.
void RollingFolder::append(const Entry& entry) {
  constexpr size_t kSpareLines = 64;
  if (is_list_behind_ || lines_ > 4 * finished_.size() + kSpareLines ||
      !write_all(Descriptor(openat(folder_.get(), kList, O_WRONLY | O_APPEND | kOpenFlags)).get(),
                 line_of(entry)))
    rewrite_list();
}

void RollingFolder::begin(const std::string& name) {
  unfinished_.push_back(name);
  append({name});
}

// If the folder was deleted or moved, new files go to another, which must keep to the limit too.
void RollingFolder::follow_path() {
  struct stat held{};
  struct stat named{};
  Descriptor current(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fstat(current.get(), &named) != 0 || fstat(folder_.get(), &held) != 0 ||
      is_same_file(held, named))
    return;
  folder_ = std::move(current);
  flock(folder_.get(), LOCK_EX | LOCK_NB);
  is_list_behind_ = true;
}

void RollingFolder::end(const std::string& name) {
  follow_path();
  std::erase(unfinished_, name);
  const std::optional<Entry> entry = look_at(name);
  if (!entry) return;
  finished_.push_back(*entry);
  bytes_ += entry->bytes;
  append(*entry);
  const auto is_over = [&] { return finished_.size() > 1 && bytes_ + entry->bytes > most_bytes_; };
  if (!is_over()) return;
  // What has been moved away or changed takes none of our room.
  std::erase_if(finished_, [&](const Entry& old) {
    const bool is_gone = look_at(old.name) != old;
    if (is_gone) bytes_ -= old.bytes;
    return is_gone;
  });
  while (is_over()) delete_oldest();
}

void RollingFolder::delete_oldest() {
  const Entry oldest = std::move(finished_.front());
  finished_.pop_front();
  bytes_ -= oldest.bytes;
  if (unlinkat(folder_.get(), oldest.name.c_str(), 0) == 0) {
    ++deleted_;
  } else if (errno != ENOENT) {
    throw Error("cannot delete {}/{}: {}. It no longer counts towards {}.", path_, oldest.name,
                describe_errno(errno), setting("keep"));
  }
}

}  // namespace truestack
