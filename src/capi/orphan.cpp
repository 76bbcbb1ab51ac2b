// A go-between starts the command and exits, which leaves it an orphan. The go-between shares our
// memory, so a large program costs nothing, and has no exit signal, so `wait` doesn't see it.
// The command itself can't be such a child: exec gives it SIGCHLD back.
//
// The C library is no help. Before glibc 2.24, its clone overwrites the calling thread's id, and
// its posix_spawn runs the program's handlers for a fork.

#include "capi/orphan.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "base/error.h"

namespace truestack::capi {
namespace {

struct Launch {
  char* const* command;
  int socket;
  std::vector<char> stacks = std::vector<char>(512 * 1024);  // a half for each child
  pid_t pid = 0;
  int failure = EINVAL;  // an emulator may run the go-between in a copy of our memory
};

// Returns the child's pid once it has called exec or exited, or else a negative errno.
pid_t vfork_into(void (*run)(Launch*), Launch* launch, const char* stack_end, long exit_signal) {
  const long flags = CLONE_VM | CLONE_VFORK | exit_signal;
#ifdef __aarch64__
  register long number asm("x8") = SYS_clone;
  register long result asm("x0") = flags;
  register const char* stack asm("x1") = stack_end;
  asm volatile("svc 0; cbnz x0, 1f; mov x0, %[launch]; blr %[run]; 1:"
               : "+&r"(result)
               : "r"(number), "r"(stack), [launch] "r"(launch), [run] "r"(run)
               : "memory");
#else
  long result = SYS_clone;
  asm volatile("syscall; test %%rax, %%rax; jnz 1f; mov %[launch], %%rdi; call *%[run]; 1:"
               : "+&a"(result)
               : "D"(flags), "S"(stack_end), [launch] "d"(launch), [run] "b"(run)
               : "rcx", "r11", "cc", "memory");
#endif
  return static_cast<pid_t>(result);
}

[[noreturn]] void become_command(Launch* launch) {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  if (setsid() >= 0 && dup2(launch->socket, STDIN_FILENO) >= 0 &&
      dup2(launch->socket, STDERR_FILENO) >= 0) {
    syscall(SYS_close, STDOUT_FILENO);
    if (syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY) == STDOUT_FILENO &&
        sigprocmask(SIG_SETMASK, &none, nullptr) == 0)
      execve(launch->command[0], launch->command, environ);
  }
  launch->failure = errno;
  _exit(127);
}

[[noreturn]] void go_between(Launch* launch) {
  launch->failure = 0;
  const char* stack_end = launch->stacks.data() + launch->stacks.size() / 2;
  launch->pid = vfork_into(become_command, launch, stack_end, SIGCHLD);
  if (launch->pid < 0)
    launch->failure = -launch->pid;
  else if (launch->failure != 0)
    syscall(SYS_wait4, launch->pid, nullptr, 0, nullptr);
  _exit(0);
}

}  // namespace

pid_t start_orphan(char* const* command, int socket) {
  Launch launch{command, socket};
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &original);  // no handler of ours may run in a child
  const pid_t child =
      vfork_into(go_between, &launch, launch.stacks.data() + launch.stacks.size(), 0);
  if (child > 0) waitpid(child, nullptr, __WALL);
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
  const int failure = child < 0 ? -child : launch.failure;
  if (failure == 0) return launch.pid;
  throw Error("cannot run {}: {}. {}", command[0], describe_errno(failure),
              failure == EAGAIN || failure == EPERM || failure == EINVAL
                  ? "Allow this program to start another process."
                  : "Reinstall truestack where this user may run programs.");
}

}  // namespace truestack::capi
