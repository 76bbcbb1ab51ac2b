/* System calls as a library makes them that never tries again, which Python would. Each function
 * makes `rounds` rounds of calls, and returns how many a signal or a stop has spoiled. */

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { kRandomBytes = 8192, kLongBytes = 128 * 1024 };

static char bytes[kLongBytes];
static int zeros, drain[2], echo[2], poller;

static void* empty_the_pipe(void* unused) {
  static char ignored[kLongBytes];
  while (read(drain[0], ignored, sizeof ignored) != 0) continue;
  return unused;
}

static void* answer(void* unused) {
  for (char byte; read(echo[1], &byte, 1) == 1 && write(echo[1], &byte, 1) == 1;) continue;
  return unused;
}

/* Returns 0 if all went well. */
int prepare(void) {
  /* A socket's calls fail with EINTR, whatever the handler's flags, only if it has a timeout. */
  const struct timeval timeout = {60, 0};
  struct epoll_event event = {EPOLLIN, {0}};
  pthread_t thread;
  zeros = open("/dev/zero", O_RDONLY);
  poller = epoll_create1(0);
  return zeros < 0 || pipe(drain) || socketpair(AF_UNIX, SOCK_STREAM, 0, echo) ||
         setsockopt(echo[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) ||
         epoll_ctl(poller, EPOLL_CTL_ADD, echo[0], &event) ||
         pthread_create(&thread, NULL, empty_the_pipe, NULL) ||
         pthread_create(&thread, NULL, answer, NULL);
}

const int long_calls_per_round = 3;

int long_calls(int rounds) {
  int spoiled = 0;
  while (rounds-- > 0) {
    spoiled += getrandom(bytes, kRandomBytes, 0) != kRandomBytes;
    spoiled += read(zeros, bytes, kLongBytes) != kLongBytes;
    spoiled += write(drain[1], bytes, kLongBytes) != kLongBytes;
  }
  return spoiled;
}

const int waits_per_round = 5;

static int was_interrupted(long result) { return result < 0 && errno == EINTR; }

int waits(int rounds) {
  const struct timespec moment = {0, 1000};
  struct epoll_event event;
  sigset_t none;
  sigemptyset(&none);
  int spoiled = 0;
  while (rounds-- > 0) {
    spoiled += write(echo[0], bytes, 1) != 1 || was_interrupted(epoll_wait(poller, &event, 1, -1));
    spoiled += write(echo[0], bytes, 1) != 1 || recv(echo[0], bytes, 2, MSG_WAITALL) != 2;
    spoiled += was_interrupted(nanosleep(&moment, NULL));
    spoiled += was_interrupted(ppoll(NULL, 0, &moment, NULL));
    spoiled += was_interrupted(sigtimedwait(&none, NULL, &moment));
  }
  return spoiled;
}
