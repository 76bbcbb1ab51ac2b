#include "app/agent_folder.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "agent/loader/follower.h"
#include "base/error.h"
#include "os/io/temporary_file.h"
#include "os/self/environment.h"
#include "target/process_tree.h"

namespace truestack {

extern const std::string_view kLoaderLibrary;  // from cmake/agent.cmake

namespace {

namespace fs = std::filesystem;

fs::path make_root() {
  for (const std::string& base :
       {environment_variable("TMPDIR"), std::string("/tmp"), std::string("/var/tmp"),
        std::string("/dev/shm"), environment_variable("XDG_RUNTIME_DIR"),
        environment_variable("HOME")}) {
    struct statvfs volume{};
    if (!base.starts_with('/') || base.find_first_of(": $\n") != std::string::npos ||
        statvfs(base.c_str(), &volume) != 0 || (volume.f_flag & ST_NOEXEC) != 0)
      continue;
    std::string path = base + "/truestack-XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw Error(
      "found no temporary folder that a library can be loaded from. Set TMPDIR to one that is "
      "writable, not mounted noexec, and has no space or colon in its path.");
}

void expect_written(bool is_written, const fs::path& path) {
  if (is_written) return;
  throw Error("cannot write {}: {}. Set TMPDIR to another folder.", path.native(),
              describe_errno(errno));
}

void write_file(const fs::path& path, std::string_view bytes, mode_t mode) {
  // Going past the limit would raise SIGXFSZ, whose setting the command must get as we got it.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes.size())
    throw Error("the agent's library is larger than a file may be. Raise ulimit -f.");
  expect_written(write_new_file(path, bytes, mode), path);
}

bool is_go_program(pid_t pid) {
  std::string start(4096, '\0');
  loader::File(AT_FDCWD, fmt::format("/proc/{}/exe", pid).c_str(), O_RDONLY)
      .read(start.data(), start.size(), 0);
  return start.find(std::string_view("\4\0\0\0Go\0\0", 8)) != std::string::npos;
}

}  // namespace

AgentFolder::AgentFolder(pid_t ancestor) : ancestor_(ancestor), root_(make_root()) {
  // A process may become another user. Those can't list the root, and so can only find the inner
  // folder through the environment of one of our processes.
  std::random_device random;
  inner_ = root_ / fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  try {
    add_library(loader::kLoaderName, kLoaderLibrary);
    expect_written(mkdir(inner_.c_str(), 0700) == 0 && chmod(inner_.c_str(), 01733) == 0 &&
                       chmod(root_.c_str(), 0711) == 0,
                   inner_);
  } catch (const std::exception&) {
    remove();
    throw;
  }
}

AgentFolder::~AgentFolder() { remove(); }

void AgentFolder::add_library(const char* name, std::string_view bytes) const {
  write_file(root_ / name, bytes, 0755);
}

void AgentFolder::add_file(const char* name, std::string_view bytes, mode_t mode) const {
  write_file(inner_ / name, bytes, mode);
}

// An agent hands the library on only while the inner folder is there. But a program that is just
// starting has yet to load it, and a static or Go program passes its name on blindly.
bool AgentFolder::is_library_still_named() const {
  bool is_named = false;
  const auto visit = [&](pid_t pid, pid_t /*parent*/) {
    if (read_proc(pid, "environ").find(root_.native()) != std::string::npos) {
      is_named = is_named ||
                 read_proc(pid, "maps").find(root_.filename().native()) == std::string::npos ||
                 is_go_program(pid);
    }
    return !is_named;
  };
  for (const pid_t child : list_children(ancestor_)) visit_family(child, visit);
  return is_named;
}

// The dynamic linker complains of a library that is gone.
void AgentFolder::remove() const {
  std::error_code ignored;
  fs::remove_all(inner_, ignored);
  if (!is_library_still_named()) fs::remove_all(root_, ignored);
}

void AgentFolder::add_to_environment(const std::vector<std::string>& command,
                                     std::string_view defaults, loader::Journal* journal) const {
  // They become our environment, which libraries still read while the process exits.
  static loader::Follower follower;
  follower.begin(inner_.native(), defaults, journal);
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(),
                         [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  void* room = operator new(follower.room_for(environ));
  environ = follower.environment_for(loader::Program(arguments[0], true), arguments.data(), environ,
                                     room);
}

}  // namespace truestack
