#include "agent/timer/signal.h"

#include <bit>

#include "agent/loader/loader.h"
#include "agent/timer/kernel.h"

#ifdef __x86_64__
// Unwinders and debuggers know a signal's frame by these very instructions.
asm(R"(
  .pushsection .text
  nop
  .hidden truestack_return_from_signal
truestack_return_from_signal:
  movq $15, %rax
  syscall
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] void truestack_return_from_signal();
#endif

namespace truestack::timer {
namespace {

constexpr int kGlibcSignal = 32;
constexpr int kMuslSignal = 33;

using Handler = void(int, siginfo_t*, void*);

// The kernel's own struct sigaction.
struct Action {
  Handler* handler;
  unsigned long flags;
  void (*restorer)();
  uint64_t mask;

  bool is(sighandler_t disposition) const {
    return std::bit_cast<uintptr_t>(handler) == std::bit_cast<uintptr_t>(disposition);
  }
};

int signal_number = 0;
TickHandler* tick_handler = nullptr;
Action earlier{};

bool swap_action(const Action* next, Action* current) {
  return call(SYS_rt_sigaction, signal_number, next, current, sizeof(uint64_t)) == 0;
}

void on_signal(int number, siginfo_t* info, void* context) {
  if (tick_handler(*info, *static_cast<ucontext_t*>(context)) || earlier.is(SIG_IGN)) return;
  if (earlier.is(SIG_DFL)) {
    swap_action(&earlier, nullptr);
    call(SYS_tgkill, own_pid(), own_tid(), number);
  } else {
    earlier.handler(number, info, context);
  }
}

}  // namespace

// A tick never interrupts a call, but may be delivered just before a signal that has. The first of
// the two decides whether the call is repeated, and with SA_RESTART a Ctrl-C would go unnoticed.
// Blocking other signals would send them to other threads.
bool take_signal(TickHandler* handler) {
  if (signal_number == 0) signal_number = loader::is_under_glibc() ? kGlibcSignal : kMuslSignal;
  Action current{};
  if (!swap_action(nullptr, &current)) return false;
  const bool is_handled = !current.is(SIG_DFL) && !current.is(SIG_IGN);
  if (is_handled && (current.flags & SA_RESTART) != 0) return false;
  if (tick_handler != nullptr && is_handled) return true;
  tick_handler = handler;
  earlier = current;
  Action action{on_signal, SA_SIGINFO | SA_ONSTACK};
#ifdef __x86_64__
  constexpr unsigned long kHasRestorer = 0x04000000;
  action.flags |= kHasRestorer;
  action.restorer = truestack_return_from_signal;
#endif
  return swap_action(&action, nullptr);
}

int own_signal() { return signal_number; }

bool is_signal_blocked() {
  uint64_t mask = 0;
  call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return (mask & own_signal_bit()) != 0;
}

}  // namespace truestack::timer
