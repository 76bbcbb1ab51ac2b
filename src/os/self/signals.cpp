#include "os/self/signals.h"

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace truestack {
namespace {

constexpr size_t kSignalCount = 64;

// Signal n is at n - 1 in both.
std::atomic<uint64_t> pending;
std::array<std::atomic<pid_t>, kSignalCount> senders;

void (*before_suspension)() = nullptr;

void note_signal(int signal, siginfo_t* info, void* /*context*/) {
  const auto index = static_cast<size_t>(signal - 1) % kSignalCount;
  senders[index] = info->si_code <= SI_USER ? info->si_pid : 0;
  pending |= uint64_t{1} << index;
}

}  // namespace

void catch_signal(int signal) {
  struct sigaction action{};
  action.sa_sigaction = note_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NOCLDSTOP;
  sigaction(signal, &action, nullptr);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

bool has_pending_signal() { return pending != 0; }

std::optional<ReceivedSignal> take_signal() {
  const uint64_t noted = pending;
  if (noted == 0) return std::nullopt;
  const auto index = static_cast<size_t>(std::countr_zero(noted));
  pending &= ~(uint64_t{1} << index);
  return ReceivedSignal{static_cast<int>(index) + 1, senders.at(index)};
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void set_before_suspension(void (*action)()) { before_suspension = action; }

void suspend_self(int signal) {
  if (before_suspension != nullptr) before_suspension();
  struct sigaction by_default{};
  struct sigaction saved{};
  by_default.sa_handler = SIG_DFL;
  sigaction(signal, &by_default, &saved);
  raise(signal);
  sigaction(signal, &saved, nullptr);
}

}  // namespace truestack
