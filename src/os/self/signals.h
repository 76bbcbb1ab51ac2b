#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>

namespace truestack {

struct ReceivedSignal {
  int number = 0;
  pid_t sender = 0;  // 0 for the kernel, as with Ctrl-C
};

// From now on `signal` only interrupts sleeps and is noted, so that it is acted on between samples
// and never while a thread is stopped.
void catch_signal(int signal);
bool has_pending_signal();
std::optional<ReceivedSignal> take_signal();

// While it lives, this thread takes no signals.
class HeldSignals {
 public:
  HeldSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

bool is_ignored(int signal);

// Stops this process as `signal` would by default. Returns when it is continued.
void suspend_self(int signal);

// What suspend_self does first, such as giving the terminal back. Null for nothing.
void set_before_suspension(void (*action)());

}  // namespace truestack
