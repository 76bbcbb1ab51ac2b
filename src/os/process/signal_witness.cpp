#include "os/process/signal_witness.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "base/quantity.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

// Ends when the other end closes, so also when the profiler is killed.
[[noreturn]] void answer_questions(int socket) {
  sigset_t set;
  sigfillset(&set);
  sigprocmask(SIG_SETMASK, &set, nullptr);
  prctl(PR_SET_NAME, "signal-witness");
  close(0);
  for (const int fd : list_ids("/proc/self/fd")) {
    if (fd != socket) close(fd);
  }
  for (char signal = 0; read(socket, &signal, 1) == 1;) {
    // A supervisor may signal the members of a group one by one.
    const timespec patience{0, 3 * kMillisecond};
    sigemptyset(&set);
    sigaddset(&set, signal);
    const char answer = sigtimedwait(&set, nullptr, &patience) == signal ? 1 : 0;
    if (write(socket, &answer, 1) != 1) break;
  }
  _exit(0);
}

}  // namespace

SignalWitness::SignalWitness() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const timeval patience{1, 0};  // in case someone has stopped it
  setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  pid_ = fork();
  if (pid_ == 0) answer_questions(theirs.get());
}

SignalWitness::~SignalWitness() {
  // If it has been reaped, its pid may be someone else's by now.
  if (pid_ <= 0 || waitpid(pid_, nullptr, WNOHANG) != 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool SignalWitness::also_received(int signal) {
  auto byte = static_cast<char>(signal);
  return send(socket_.get(), &byte, 1, MSG_NOSIGNAL) == 1 &&
         recv(socket_.get(), &byte, 1, 0) == 1 && byte == 1;
}

}  // namespace truestack
