// Runs `truestack record` on this process. app/recording/host.h is the other side.
//
// The program must not notice: it gets no thread, no SIGCHLD and no child to wait for.

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "app/wire.h"
#include "capi/boundary.h"
#include "capi/own_agent.h"
#include "os/io/descriptor.h"

namespace truestack::capi {
namespace {

// A command that gets `socket` and nothing else of ours: no descriptor, signal mask or terminal.
class Launch {
 public:
  Launch(char* const* command, int socket) : command_(command) {
    posix_spawn_file_actions_init(&actions_);
    posix_spawn_file_actions_adddup2(&actions_, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions_, socket, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions_, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions_, STDERR_FILENO + 1);
    posix_spawnattr_init(&attributes_);
    posix_spawnattr_setflags(&attributes_,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
  }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  // A go-between starts the command and exits, which leaves it an orphan. The go-between shares our
  // memory, so a large program costs nothing, and has no exit signal, so `wait` doesn't see it.
  // The command itself can't be such a child: exec gives it SIGCHLD back.
  pid_t run_as_orphan() {
    std::vector<char> stack(256 * 1024);
    sigset_t all;
    sigset_t original;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &original);  // no handler of ours may run in it
    const pid_t go_between =
        clone(spawn, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, this);
    if (go_between < 0) failure_ = errno;
    if (go_between > 0) waitpid(go_between, nullptr, __WALL);
    pthread_sigmask(SIG_SETMASK, &original, nullptr);
    if (failure_ == 0) return pid_;
    throw Error("cannot run {}: {}. {}", command_[0], describe_errno(failure_),
                failure_ == EAGAIN || failure_ == EPERM || failure_ == EINVAL
                    ? "Allow this program to start another process."
                    : "Reinstall truestack where this user may run programs.");
  }

 private:
  static int spawn(void* self) {
    Launch& launch = *static_cast<Launch*>(self);
    launch.failure_ = posix_spawn(&launch.pid_, launch.command_[0], &launch.actions_,
                                  &launch.attributes_, launch.command_, environ);
    return 0;
  }

  char* const* command_;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  pid_t pid_ = 0;
  int failure_ = EINVAL;  // an emulator may run the go-between in a copy of our memory
};

[[noreturn]] void fail_to_connect() {
  throw Error("cannot make a socket to the sampler: {}. Raise ulimit -n.", describe_errno(errno));
}

// In place of a closed standard stream, the socket would get the program's output.
Descriptor above_standard_streams(Descriptor fd) {
  if (fd.get() > STDERR_FILENO) return fd;
  Descriptor moved(fcntl(fd.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!moved) fail_to_connect();
  return moved;
}

}  // namespace

class Sampler {
 public:
  // A wait ends early for a signal, so that Python can run its handler.
  enum Outcome : int8_t { kInterrupted = -1, kEnded, kStarted };

  explicit Sampler(char* const* command) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_connect();
    socket_ = Descriptor(ends[0]);
    const Descriptor theirs = above_standard_streams(Descriptor(ends[1]));
    socket_ = above_standard_streams(std::move(socket_));
    pid_ = Launch(command, theirs.get()).run_as_orphan();
    // Orphans come back to a subreaper, and to the first process of a container.
    siginfo_t info{};
    is_our_child_ = waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
  }

  // Under Yama, a process may be read only by its ancestors and by one process that it names. The
  // kernel forgets the name when either exits. Without Yama the call fails, and isn't needed.
  void admit() const {
    pollfd sampler{socket_.get(), 0};
    if (poll(&sampler, 1, 0) == 0) prctl(PR_SET_PTRACER, pid_, 0, 0, 0);  // or its pid is free
  }

  Outcome await_start() {
    while (!has_started_) {
      if (const auto outcome = receive()) return *outcome;
    }
    return kStarted;
  }

  Outcome await_end() {
    agent_.stop();
    shutdown(socket_.get(), SHUT_WR);
    for (;;) {
      if (const auto outcome = receive()) return *outcome;
    }
  }

  const std::string& output() const { return output_; }

 private:
  std::optional<Outcome> receive() {
    // Unlike recv, poll is never restarted after a signal.
    pollfd sampler{socket_.get(), POLLIN};
    if (poll(&sampler, 1, -1) < 0 && errno == EINTR) return kInterrupted;
    std::array<char, 4096> block{};
    const ssize_t size = recv(socket_.get(), block.data(), block.size(), 0);
    if (size <= 0) {
      if (std::exchange(is_our_child_, false)) TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
      return kEnded;
    }
    for (const char byte : std::string_view(block.data(), size)) {
      if (agent_folder_ && byte != '\n') {
        *agent_folder_ += byte;
      } else if (agent_folder_) {
        const char has_started = agent_.start(*agent_folder_) ? 1 : 0;
        agent_folder_.reset();
        send(socket_.get(), &has_started, 1, MSG_NOSIGNAL);
      } else if (HostSignal{byte} == HostSignal::OffersAgent) {
        agent_folder_.emplace();
      } else if (HostSignal{byte} == HostSignal::NeedsAdmission) {
        admit();
        send(socket_.get(), &byte, 1, MSG_NOSIGNAL);
      } else if (HostSignal{byte} == HostSignal::HasStarted) {
        has_started_ = true;
      } else {
        output_ += byte;
      }
    }
    return std::nullopt;
  }

  Descriptor socket_;
  pid_t pid_ = 0;
  bool is_our_child_ = false;
  bool has_started_ = false;
  std::string output_;
  std::optional<std::string> agent_folder_;  // while its line is coming
  OwnAgent agent_;
};

// It is not returned, because Python drops a result if a signal's handler raises just then.
TRUESTACK_EXPORT bool truestack_sampler_launch(char* const* command, Sampler** sampler,
                                               char** error) {
  return guarded(error, [&] {
    *sampler = new Sampler(command);
    return true;
  });
}

TRUESTACK_EXPORT int truestack_sampler_await_start(Sampler* sampler, char** error) {
  return guarded(error, [&] { return sampler->await_start(); });
}

// Asks it to stop.
TRUESTACK_EXPORT int truestack_sampler_await_end(Sampler* sampler, char** error) {
  return guarded(error, [&] { return sampler->await_end(); });
}

// The lines that begin with a HostSignal, and any that the system printed for it.
TRUESTACK_EXPORT char* truestack_sampler_output(const Sampler* sampler, char** error) {
  return guarded(error, [&] { return hand_over(sampler->output()); });
}

// For the child of a fork, which inherits no admission.
TRUESTACK_EXPORT void truestack_sampler_admit(const Sampler* sampler) { sampler->admit(); }

// A sampler that no process listens to any more saves what it has, and exits.
TRUESTACK_EXPORT void truestack_sampler_close(Sampler* sampler) { delete sampler; }

}  // namespace truestack::capi
