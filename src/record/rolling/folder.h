#pragma once

// The folder of a rolling recording, kept within a size.
//
// A name says nothing of who wrote a file. So a list in the folder holds each file that a rolling
// recording made, with its size and time once finished, and only a file that still matches its
// entry is ever counted or deleted.

#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "os/io/descriptor.h"

namespace truestack {

class RollingFolder {
 public:
  // Makes the folder if need be, and locks it against other recordings. Throws Error.
  RollingFolder(std::string path, uint64_t most_bytes);

  const std::string& path() const { return path_; }
  uint64_t deleted() const { return deleted_; }

  // Lists a file that is being written, so that a later run takes it over if this one is killed.
  void begin(const std::string& name);

  // Deletes the oldest files until there is room for another like this one, which is itself kept.
  // Throws Error if one can't be deleted.
  void end(const std::string& name);

 private:
  struct Entry {
    std::string name;
    uint64_t bytes = 0;
    int64_t changed_ns = 0;  // 0 until it is finished

    bool operator==(const Entry&) const = default;
  };

  std::optional<Entry> look_at(const std::string& name) const;
  void follow_path();
  void read_list();
  std::string line_of(const Entry& entry);
  void append(const Entry& entry);
  bool rewrite_list();
  void delete_oldest();

  std::string path_;
  uint64_t most_bytes_;
  Descriptor folder_;
  std::deque<Entry> finished_;  // oldest first
  std::deque<std::string> unfinished_;
  uint64_t bytes_ = 0;
  size_t lines_ = 0;
  bool is_list_behind_ = false;
  uint64_t deleted_ = 0;
};

}  // namespace truestack
