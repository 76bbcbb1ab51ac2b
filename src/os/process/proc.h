#pragma once

// Reading /proc. A process may vanish at any moment, so nothing here throws: it returns nothing.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_fields.h"
#include "os/io/descriptor.h"
#include "os/memory/address.h"

namespace truestack {

Descriptor open_proc(pid_t pid, std::string_view name);
std::string read_file(const std::string& path);
std::string read_proc(pid_t pid, std::string_view name);

// Whether so many are open, up to this new one, that it should not be kept.
bool descriptors_are_scarce(int fd);

// A file of /proc/PID that is read again and again. It stays open where descriptors allow, which
// is several times faster, and can't then be confused with a later owner of the same pid.
class ProcFile {
 public:
  ProcFile(pid_t pid, std::string name) : pid_(pid), name_(std::move(name)) {}

  // Nothing if it is gone. The view lasts until the next read of any ProcFile on this thread.
  std::optional<std::string_view> read();
  void close() { fd_ = {}; }

 private:
  pid_t pid_;
  std::string name_;
  Descriptor fd_;
};

// What follows "KEY:" in a status file.
std::string_view status_field(std::string_view status, std::string_view key);
uint64_t status_number(std::string_view status, std::string_view key, int base = 10);

// Fields count from 1, as in proc(5).
uint64_t stat_field(std::string_view stat, int field);

// The id that a thread has in its own pid namespace, or `otherwise` if the status doesn't say.
pid_t innermost_id(std::string_view status, pid_t otherwise);

// False once the thread has exited, even while it is still listed.
bool has_memory(pid_t tid);

// The numeric entries of a folder, ascending: pids in /proc, tids in /proc/PID/task.
std::vector<pid_t> list_ids(const std::string& folder);

// The arguments as a shell would need them, but with their secrets masked. Every command line that
// is shown or saved comes from one of these three.
std::string join_command(std::span<const std::string> arguments);
std::string masked_command(std::string_view line);
std::string command_line(pid_t pid);

std::vector<std::string> split_as_shell(std::string_view line);

// With their secrets.
std::vector<std::string> arguments_of(pid_t pid);

struct Mapping {
  Range range;
  bool writable = false;
  bool executable = false;
  uint64_t file_offset = 0;
  std::string file_id;  // device, inode and path: the same in every process that maps the file
  std::string path;
};

// The path without the mark that the kernel adds once the file is deleted.
std::string_view without_deletion_mark(std::string_view path);

// Ascending. Anonymous memory has no path, or one such as `[stack]`.
std::vector<Mapping> all_mappings(pid_t pid);

// Only those that are backed by a file.
std::vector<Mapping> file_mappings(pid_t pid);

// A value from the auxiliary vector, such as AT_RANDOM. Null if there is none.
Address auxiliary_value(std::string_view vector, uint64_t type);
Address auxiliary_value(pid_t pid, uint64_t type);

// Its parent, if neither of the two has called exec since the fork.
std::optional<pid_t> forked_from(pid_t pid);

}  // namespace truestack
