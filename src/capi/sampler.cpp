// Runs `truestack record` on this process. app/recording/host.h is the other side.
//
// The program must not notice: it gets no thread, no SIGCHLD and no child to wait for.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <optional>

#include "app/wire.h"
#include "capi/boundary.h"
#include "capi/orphan.h"
#include "capi/own_agent.h"
#include "os/io/descriptor.h"
#include "os/libc_gaps.h"

namespace truestack::capi {
namespace {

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
    pid_ = start_orphan(command, theirs.get());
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
