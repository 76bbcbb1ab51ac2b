#include "dump/waits/call_waits.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>

#include "base/quantity.h"
#include "os/memory/page_cache.h"

namespace truestack {
namespace {

constexpr size_t kMaxPolled = 4096;
constexpr size_t kMaxNamed = 3;

#ifdef __x86_64__
constexpr int64_t kPoll = SYS_poll;
constexpr int64_t kSelect = SYS_select;
constexpr int64_t kEpollWait = SYS_epoll_wait;
#else
constexpr int64_t kPoll = -2;
constexpr int64_t kSelect = -3;
constexpr int64_t kEpollWait = -4;
#endif

int int_argument(const BlockedCall& call, size_t index) {
  return static_cast<int>(call.arguments.at(index));
}

Wait sleep_wait() { return {.kind = WaitKind::Sleep, .what = "a sleep to end", .is_timed = true}; }

constexpr std::string_view kRoomToWrite = "room to write to";

std::string_view aim_of(int64_t number) {
  switch (number) {
    case SYS_accept:
    case SYS_accept4:
      return "a connection to";
    case SYS_connect:
      return "the peer to accept";
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
      return kRoomToWrite;
    default:
      return "data from";
  }
}

Wait io_wait(const BlockedCall& call, Memory& memory, Descriptors& descriptors) {
  if (call.number == SYS_openat) {
    constexpr size_t kLongestPath = 1024;
    const std::string path = read_text(memory, Address{call.arguments[1]}, kLongestPath);
    return {.kind = WaitKind::File, .what = fmt::format("{} to open", path)};
  }
  OpenFile file = descriptors.describe(int_argument(call, 0));
  const std::set<int64_t> socket_calls{SYS_accept,  SYS_accept4, SYS_connect, SYS_recvfrom,
                                       SYS_recvmsg, SYS_sendto,  SYS_sendmsg};
  return {.kind = socket_calls.contains(call.number) ? WaitKind::Socket : file.kind,
          .what = fmt::format("{} {}", aim_of(call.number), file.text),
          .is_writing = aim_of(call.number) == kRoomToWrite,
          .is_input = int_argument(call, 0) == STDIN_FILENO,
          .pipe = file.pipe};
}

std::vector<int> selected(const BlockedCall& call, Memory& memory) {
  const size_t count = std::min<size_t>(static_cast<uint32_t>(call.arguments[0]), kMaxPolled);
  std::set<int> fds;
  for (size_t set = 1; set <= 3; ++set) {
    const auto bits = memory.bytes({Address{call.arguments.at(set)}, (count + 7) / 8}).value_or("");
    for (size_t fd = 0; fd < count && !bits.empty(); ++fd) {
      if ((static_cast<uint8_t>(bits[fd / 8]) >> (fd % 8) & 1) != 0)
        fds.insert(static_cast<int>(fd));
    }
  }
  return {fds.begin(), fds.end()};
}

std::vector<int> polled(const BlockedCall& call, Memory& memory) {
  std::vector<pollfd> entries(std::min<size_t>(call.arguments[1], kMaxPolled));
  if (!memory.read({Address{call.arguments[0]}, entries.size() * sizeof(pollfd)}, entries.data()))
    return {};
  std::vector<int> fds;
  for (const pollfd& entry : entries) {
    if (entry.fd >= 0) fds.push_back(entry.fd);
  }
  return fds;
}

// A socket with a timeout waits in poll, so one descriptor alone is named as what it is.
Wait poll_wait(const BlockedCall& call, Memory& memory, Descriptors& descriptors) {
  Wait wait{.kind = WaitKind::Poll, .what = "I/O events"};
  std::vector<int> fds;
  if (call.number == kSelect || call.number == SYS_pselect6) {
    // Before 3.11, time.sleep is a select on no descriptors.
    if (int_argument(call, 0) == 0) return sleep_wait();
    fds = selected(call, memory);
  } else if (call.number == kPoll || call.number == SYS_ppoll) {
    fds = polled(call, memory);
    wait.is_timed = call.number == kPoll ? int_argument(call, 2) >= 0 : call.arguments[2] != 0;
  } else if (call.number == kEpollWait || call.number == SYS_epoll_pwait) {
    fds = descriptors.watched_by(int_argument(call, 0));
    wait.is_timed = int_argument(call, 3) >= 0;
  }
  if (fds.size() > kMaxNamed) {
    wait.what += fmt::format(" on {} descriptors", format_count(fds.size()));
    return wait;
  }
  const bool is_loop = call.number == kEpollWait || call.number == SYS_epoll_pwait;
  for (const int& fd : fds) {
    const OpenFile file = descriptors.describe(fd);
    wait.what += (&fd == fds.data() ? " on " : " or ") + file.text;
    if (fds.size() == 1 && !is_loop) wait.kind = file.kind;
  }
  return wait;
}

Wait file_lock_wait(const BlockedCall& call, Descriptors& descriptors) {
  const int fd = int_argument(call, 0);
  Wait wait{.kind = WaitKind::FileLock,
            .what = "a lock on " + descriptors.describe(fd).text,
            .is_timed = false};
  // The lock of flock stays with a descriptor, which its taker may have handed on.
  if (const pid_t holder = descriptors.lock_holder(fd))
    wait.holder = Holder{.pid = holder, .is_certain = call.number == SYS_fcntl};
  return wait;
}

Wait child_wait(const BlockedCall& call) {
  int pid = call.number == SYS_wait4 ? int_argument(call, 0) : 0;
  if (call.number == SYS_waitid && int_argument(call, 0) == P_PID) pid = int_argument(call, 1);
  const bool is_starting = call.number != SYS_wait4 && call.number != SYS_waitid;
  return {.kind = WaitKind::Child,
          .what = pid > 0 ? fmt::format("child process {} to exit", pid)
                          : fmt::format("a child process to {}", is_starting ? "start" : "exit"),
          .is_timed = false,
          .child = pid > 0 ? pid : kAnyChild};
}

}  // namespace

Wait explain_call(const BlockedCall& call, Memory& memory, Descriptors& descriptors) {
  switch (kind_of_call(call.number)) {
    case CallKind::Io:
      return io_wait(call, memory, descriptors);
    case CallKind::Poll:
      return poll_wait(call, memory, descriptors);
    case CallKind::Child:
      return child_wait(call);
    case CallKind::Sleep:
      if (call.number == SYS_nanosleep || call.number == SYS_clock_nanosleep) return sleep_wait();
      return {.kind = WaitKind::Signal, .what = "a signal"};
    case CallKind::Lock:
      if (call.number == SYS_flock || call.number == SYS_fcntl)
        return file_lock_wait(call, descriptors);
      return {.kind = WaitKind::NativeLock, .what = "a lock or condition in native code"};
    case CallKind::Other:
      break;
  }
  return {.what = fmt::format("system call {}", call.number)};
}

BlockedCall original_call(BlockedCall call) {
  constexpr uint64_t kMaxClock = 16;
  if (call.number != SYS_restart_syscall) return call;
  const uint64_t operation = call.arguments[1] & ~uint64_t{FUTEX_CLOCK_REALTIME};
  if (call.arguments[0] < kMaxClock) {
    call.number = SYS_clock_nanosleep;
  } else if (call.arguments[3] != 0 &&
             (operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE ||
              call.arguments[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME))) {
    call.number = SYS_futex;
  } else if (kPoll >= 0 && call.arguments[1] <= kMaxPolled && call.arguments[1] != 0) {
    call.number = kPoll;
  }
  return call;
}

}  // namespace truestack
