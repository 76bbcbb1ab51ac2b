// Stands in for the functions that collect a child's status: only its parent learns of the signal
// that killed it. They are safe in a signal handler.

#include <sys/resource.h>
#include <sys/wait.h>

#include "agent/loader/loader.h"

namespace truestack::loader {
namespace {

constinit Next<pid_t(pid_t, int*, int)> next_waitpid("waitpid");
constinit Next<pid_t(pid_t, int*, int, rusage*)> next_wait4("wait4");
constinit Next<int(idtype_t, id_t, siginfo_t*, int)> next_waitid("waitid");

void note_death(pid_t pid, int signal) {
  if (Journal* journal = follower().journal()) journal->note_death(pid, signal);
}

template <typename Wait>
pid_t collect(int* status, Wait wait_into) {
  int own = 0;
  if (status == nullptr) status = &own;
  const pid_t pid = wait_into(status);
  if (pid > 0 && WIFSIGNALED(*status)) note_death(pid, WTERMSIG(*status));
  return pid;
}

}  // namespace

void find_wait_functions() {
  next_waitpid.get();
  next_wait4.get();
  next_waitid.get();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

pid_t waitpid(pid_t pid, int* status, int options) {
  return collect(status, [&](int* into) { return next_waitpid.get()(pid, into, options); });
}

pid_t wait(int* status) {
  return collect(status, [&](int* into) { return next_waitpid.get()(-1, into, 0); });
}

pid_t wait4(pid_t pid, int* status, int options, rusage* usage) {
  return collect(status, [&](int* into) { return next_wait4.get()(pid, into, options, usage); });
}

pid_t wait3(int* status, int options, rusage* usage) {
  return collect(status, [&](int* into) { return next_wait4.get()(-1, into, options, usage); });
}

int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const int result = next_waitid.get()(type, id, info, options);
  if (result == 0 && info != nullptr && info->si_pid != 0 &&
      (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
    note_death(info->si_pid, info->si_status);
  return result;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace truestack::loader
