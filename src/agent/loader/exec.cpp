// Stands in for each function of the C library that starts a program. They call each other
// directly, so none can be left out. All but system and popen are safe after vfork.

#include <alloca.h>
#include <spawn.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "agent/loader/loader.h"

namespace truestack::loader {
namespace {

using List = char* const*;
using Exec = int(const char*, List, List);
using Spawn = int(pid_t*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*,
                  List, List);

constinit Next<Exec> next_execve("execve");
constinit Next<Exec> next_execvpe("execvpe");
constinit Next<int(int, List, List)> next_fexecve("fexecve");
constinit Next<Spawn> next_posix_spawn("posix_spawn");
constinit Next<Spawn> next_posix_spawnp("posix_spawnp");
constinit Next<int(const char*)> next_system("system");
constinit Next<FILE*(const char*, const char*)> next_popen("popen");

constexpr size_t kMostOnStack = 8 * 1024;

// Calls `use` with `size` bytes, or with null. After vfork, a mapping would stay in the parent.
template <typename Use>
auto with_room(size_t size, Use use) {
  if (size <= kMostOnStack) return use(alloca(size));
  void* room = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return use(nullptr);
  const auto result = use(room);
  munmap(room, size);
  return result;
}

bool is_for_another_truestack(List environment) {
  const char* folder = find_variable(environment, kFolderVariable);
  const char* preload = find_variable(environment, "LD_PRELOAD");
  return folder != nullptr && std::strcmp(folder, follower().folder()) != 0 && preload != nullptr &&
         std::strstr(preload, kLoaderName) != nullptr;
}

// Calls `start` with the environment that the program should get.
template <typename Start>
auto follow(const char* name, bool search, List arguments, List environment, Start start) {
  if (!follower().is_following()) return start(environment);
  const int saved_errno = errno;
  const Program program(name, search);
  return with_room(follower().room_for(environment), [&](void* room) {
    List chosen = environment;
    if (is_for_another_truestack(environment))
      follower().note(Cause::Nested, "");
    else if (room == nullptr)
      follower().note(Cause::OutOfReach, program.path());
    else
      chosen = follower().environment_for(program, arguments, environment, room);
    errno = saved_errno;
    return start(chosen);
  });
}

int exec(const char* name, bool search, List arguments, List environment) {
  return follow(name, search, arguments, environment, [&](List chosen) {
    return (search ? next_execvpe : next_execve).get()(name, arguments, chosen);
  });
}

// For execl and its kin, whose arguments end with a null, and then perhaps the environment.
int exec_listed(const char* name, bool search, bool has_environment, const char* first,
                va_list rest) {
  va_list ahead;
  va_copy(ahead, rest);
  size_t count = 0;
  for (const char* each = first; each != nullptr; each = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);
  return exec(name, search, arguments, has_environment ? va_arg(rest, List) : own_environment());
}

// The path of `name` below a descriptor, or of the descriptor itself.
void find_below(int descriptor, std::string_view name, Path& path) {
  if (descriptor < 0 || name.starts_with('/')) {
    path.assign({name});
    return;
  }
  std::array<char, 32> own{};
  append_descriptor(own.data(), descriptor);
  path.assign({own.data(), name.empty() ? "" : "/", name});
}

constexpr std::string_view kQuote = R"('\'')";

char* append_quoted(char* end, std::string_view text) {
  end = append(end, " '");
  for (const char& c : text) end = append(end, c == '\'' ? kQuote : std::string_view(&c, 1));
  return append(end, "'");
}

bool is_inherited(const char* entry) {
  for (List each = own_environment(); each != nullptr && *each != nullptr; ++each) {
    if (*each == entry) return true;
  }
  return false;
}

// system and popen give their shell the process's own environment, which other threads are using.
// Our variables are not in that, so a first shell puts them back for a second.
template <typename Run>
auto follow_shell(const char* command, Run run) {
  if (command == nullptr) return run(command);
  return follow("/bin/sh", false, nullptr, own_environment(), [&](List chosen) {
    size_t size = 0;
    for (List each = chosen; each != nullptr && *each != nullptr; ++each)
      size += is_inherited(*each) ? 0 : std::strlen(*each) + 1;
    if (size == 0) return run(command);
    constexpr size_t kOwnBytes = 64;
    return with_room((size + std::strlen(command)) * kQuote.size() + kOwnBytes, [&](void* room) {
      if (room == nullptr) {
        follower().note(Cause::OutOfReach, "/bin/sh");
        return run(command);
      }
      char* end = append(static_cast<char*>(room), "export");
      for (List each = chosen; *each != nullptr; ++each) {
        if (!is_inherited(*each)) end = append_quoted(end, *each);
      }
      *append(append_quoted(append(end, "; exec /bin/sh -c --"), command), " sh") = '\0';
      return run(static_cast<char*>(room));
    });
  });
}

}  // namespace

void find_exec_functions() {
  next_execve.get();
  next_execvpe.get();
  next_fexecve.get();
  next_posix_spawn.get();
  next_posix_spawnp.get();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)
#pragma GCC visibility push(default)
extern "C" {

int execve(const char* path, List arguments, List environment) {
  return exec(path, false, arguments, environment);
}

int execv(const char* path, List arguments) {
  return exec(path, false, arguments, own_environment());
}

int execvpe(const char* name, List arguments, List environment) {
  return exec(name, true, arguments, environment);
}

int execvp(const char* name, List arguments) {
  return exec(name, true, arguments, own_environment());
}

int execl(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = exec_listed(path, false, false, first, rest);
  va_end(rest);
  return result;
}

int execle(const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = exec_listed(path, false, true, first, rest);
  va_end(rest);
  return result;
}

int execlp(const char* name, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  const int result = exec_listed(name, true, false, first, rest);
  va_end(rest);
  return result;
}

int fexecve(int descriptor, List arguments, List environment) {
  Path path;
  find_below(descriptor, "", path);
  return follow(path.get(), false, arguments, environment,
                [&](List chosen) { return next_fexecve.get()(descriptor, arguments, chosen); });
}

// Only glibc from 2.34 has one to pass it on to.
int execveat(int folder, const char* name, List arguments, List environment, int flags) {
  Path path;
  find_below(folder, name, path);
  return follow(path.get(), false, arguments, environment, [&](List chosen) {
    return static_cast<int>(syscall(SYS_execveat, folder, name, arguments, chosen, flags));
  });
}

int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, List arguments, List environment) {
  return follow(path, false, arguments, environment, [&](List chosen) {
    return next_posix_spawn.get()(pid, path, actions, attributes, arguments, chosen);
  });
}

int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, List arguments, List environment) {
  return follow(name, true, arguments, environment, [&](List chosen) {
    return next_posix_spawnp.get()(pid, name, actions, attributes, arguments, chosen);
  });
}

int system(const char* command) { return follow_shell(command, next_system.get()); }

FILE* popen(const char* command, const char* mode) {
  return follow_shell(command, [&](const char* text) { return next_popen.get()(text, mode); });
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)

}  // namespace truestack::loader
