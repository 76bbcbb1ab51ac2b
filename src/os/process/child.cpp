#include "os/process/child.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "os/process/proc.h"
#include "os/process/process_clock.h"
#include "os/process/thread_activity.h"
#include "os/self/clock.h"
#include "os/self/user.h"

namespace truestack {
namespace {

constexpr std::array kPassedOn{SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
                               SIGALRM, SIGABRT, SIGTSTP, SIGCONT, SIGWINCH};

// gVisor's waitid has called a stop a death by this signal, which is the mark of a stop in a
// status.
constexpr int kStopMark = 0x7F;

// Returns the errno of a failed exec, or 0.
int spawn(const std::vector<std::string>& command, const Account* account, const sigset_t& mask,
          pid_t& pid) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return errno;
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);

  const auto on_child_exit = signal(SIGCHLD, SIG_DFL);  // if ignored, there is no exit status
  pid = fork();
  if (pid < 0) return errno;
  int failure = 0;
  if (pid == 0) {
    signal(SIGCHLD, on_child_exit);
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (account == nullptr || become(*account)) execvp(argv[0], argv.data());
    failure = errno;
    _exit(write(to_parent.get(), &failure, sizeof failure) < 0 ? 126 : 127);
  }
  to_parent = {};
  if (read(from_child.get(), &failure, sizeof failure) > 0) waitpid(pid, nullptr, 0);
  return failure;
}

// While we held them open, the other end of a pipe would not see the command close its own.
void release_standard_streams() {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(null.get(), STDIN_FILENO);
  dup2(null.get(), STDOUT_FILENO);
}

}  // namespace

Child::Child(const std::vector<std::string>& command, bool keeps_root)
    : children_(getpid(), fmt::format("task/{}/children", getpid())) {
  const Account* account = sudo_caller() && !keeps_root ? &*sudo_caller() : nullptr;
  sigset_t all;
  sigset_t original;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &original);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (const int failure = spawn(command, account, original, pid_)) {
    sigprocmask(SIG_SETMASK, &original, nullptr);
    Notice remedy = "Check the command after --.";
    if (account != nullptr && (failure == EACCES || failure == EPERM))
      remedy = {"It is run as the user who called sudo. {} runs it as root.", setting("keep-root")};
    if (command.front().ends_with(".py"))
      remedy = "Put the interpreter first: -- python " + command.front();
    throw Error("cannot run '{}': {}. {}", masked_command(command.front()), describe_errno(failure),
                remedy);
  }
  witness_.emplace();
  release_standard_streams();
  signal(SIGTTIN, SIG_IGN);
  signal(SIGTTOU, SIG_IGN);
  for (const int number : kPassedOn) catch_signal(number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) catch_signal(number);
  catch_signal(SIGCHLD);
  sigemptyset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
}

std::vector<pid_t> Child::orphans() const {
  // The kernel gives orphans to our main thread.
  const std::optional<std::string_view> listed =
      kernel_lists_children() ? children_.read() : std::nullopt;
  std::vector<pid_t> pids = listed ? std::vector<pid_t>() : list_children(getpid());
  for (std::string_view rest = listed.value_or(""); const uint64_t pid = take_number(rest);)
    pids.push_back(static_cast<pid_t>(pid));
  std::erase_if(pids, [&](pid_t pid) { return pid == pid_ || pid == witness_->pid(); });
  return pids;
}

void Child::pass_on(ReceivedSignal signal) {
  if (signal.number == SIGCHLD || status_) return;
  const bool has_it = witness_->also_received(signal.number) && getpgid(pid_) == getpgrp();
  if (!has_it && signal.sender != pid_) kill(pid_, signal.number);
}

bool Child::poll() {
  if (status_) {
    reap_orphans();
    return true;
  }
  // The stops of a thread that we trace are reported here too, and must be left to the tracer.
  siginfo_t info{};
  if (waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0) {
    throw Error(fmt::format("lost track of the command: {}.", describe_errno(errno)));
  }
  if (info.si_pid != 0 && info.si_code == CLD_KILLED && info.si_status == kStopMark) {
    take_misreported_stop();
  } else if (info.si_pid != 0 && info.si_code != CLD_TRAPPED) {
    const bool stopped = info.si_code == CLD_STOPPED;
    const int status = info.si_status;
    if (!stopped) status_ = info.si_code == CLD_EXITED ? status : 128 + status;
    if (!stopped && info.si_code != CLD_EXITED) fatal_signal_ = status;
    if (stopped) {
      waitid(P_PID, static_cast<id_t>(pid_), &info, WSTOPPED | WNOHANG);
      follow_stop(status);
    } else {
      reap(pid_);
    }
  }
  reap_orphans();
  return status_.has_value();
}

// waitpid gets it right. It may find that the command has ended since.
void Child::take_misreported_stop() {
  int status = 0;
  if (waitpid(pid_, &status, WUNTRACED | WNOHANG) != pid_) return;
  if (WIFSTOPPED(status)) {
    follow_stop(WSTOPSIG(status));
    return;
  }
  if (WIFSIGNALED(status)) fatal_signal_ = WTERMSIG(status);
  status_ = WIFSIGNALED(status) ? 128 + fatal_signal_ : WEXITSTATUS(status);
}

void Child::follow_stop(int signal) {
  // Whoever sends SIGSTOP to the command will continue the command, and would leave us stopped.
  if (signal != SIGSTOP) suspend_self(signal);
}

void Child::reap(pid_t pid) const {
  const std::optional<int64_t> own_ns = ProcessClock(pid).read_ns();  // none for a traced thread
  rusage usage{};
  if (wait4(pid, nullptr, WNOHANG, &usage) != pid || !own_ns || !on_reaped_ ||
      pid == witness_->pid())
    return;
  const auto in_ns = [](timeval time) {
    return time.tv_sec * kSecond + time.tv_usec * kMicrosecond;
  };
  on_reaped_({pid, *own_ns, in_ns(usage.ru_utime) + in_ns(usage.ru_stime)});
}

void Child::reap_orphans() const {
  for (;;) {
    siginfo_t info{};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0 ||
        (info.si_pid == pid_ && !status_) || info.si_code == CLD_TRAPPED)
      return;
    reap(info.si_pid);
  }
}

int Child::wait() {
  while (!poll()) {
    sleep_until(now_ns() + 20 * kMillisecond);  // or until SIGCHLD
    while (const auto signal = take_signal()) pass_on(*signal);
  }
  return *status_;
}

}  // namespace truestack
