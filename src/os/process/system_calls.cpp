#include "os/process/system_calls.h"

#include <sys/syscall.h>

namespace truestack {
namespace {

// Newer than some C libraries' headers. New calls have the same number on every CPU.
constexpr int64_t kIoUringEnter = 426;
constexpr int64_t kEpollPwait2 = 441;
constexpr int64_t kFutexWaitv = 449;

}  // namespace

CallKind kind_of_call(int64_t number) {
  switch (number) {
    case SYS_futex:
    case kFutexWaitv:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_semop:
    case SYS_semtimedop:
      return CallKind::Lock;
#ifdef __x86_64__
    case SYS_pause:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
      return CallKind::Sleep;
#ifdef __x86_64__
    case SYS_poll:
    case SYS_select:
    case SYS_epoll_wait:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case kEpollPwait2:
    case kIoUringEnter:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
      return CallKind::Poll;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_openat:
      return CallKind::Io;
#ifdef __x86_64__
    case SYS_vfork:
#endif
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
      return CallKind::Child;
    default:
      return CallKind::Other;
  }
}

bool is_select(int64_t number) {
#ifdef __x86_64__
  if (number == SYS_select) return true;
#endif
  return number == SYS_pselect6;
}

// These fail with EINTR even if no handler runs; see signal(7). Calls on sockets do so too, if the
// socket has a timeout.
bool can_repeat_after_eintr(int64_t number) {
  switch (number) {
#ifdef __x86_64__
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case kEpollPwait2:
    case kIoUringEnter:
    case SYS_io_getevents:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
      return true;
    default:
      return kind_of_call(number) == CallKind::Io;
  }
}

}  // namespace truestack
