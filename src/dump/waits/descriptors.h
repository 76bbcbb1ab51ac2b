#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "model/dump.h"

namespace truestack {

struct OpenFile {
  WaitKind kind = WaitKind::File;  // or Socket, or Pipe
  std::string text;                // "TCP socket 127.0.0.1:80 (descriptor 3)"
  uint64_t pipe = 0;               // its inode
};

struct PipeEnd {
  uint64_t inode = 0;
  bool is_for_writing = false;

  auto operator<=>(const PipeEnd&) const = default;
};

std::set<PipeEnd> open_pipes(pid_t pid);

// What a process's descriptors refer to. A core file doesn't say, and has no `tid`.
class Descriptors {
 public:
  explicit Descriptors(std::optional<pid_t> tid) : tid_(tid) {}

  OpenFile describe(int fd);
  std::vector<int> watched_by(int epoll_fd) const;

  // The process that holds the lock on a file for which this process waits. 0 if not known.
  pid_t lock_holder(int fd) const;

 private:
  std::string describe_socket(const std::string& link, uint64_t inode);
  const std::map<uint64_t, std::string>& sockets_in(const std::string& table);

  std::optional<pid_t> tid_;
  std::map<std::string, std::map<uint64_t, std::string>> tables_;  // addresses by inode
};

}  // namespace truestack
