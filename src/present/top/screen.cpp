#include "present/top/screen.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "os/self/signals.h"

namespace truestack {
namespace {

// The alternate screen, the cursor, and wrapping at the right edge.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

constexpr std::array kFatalSignals{SIGHUP,  SIGINT,  SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGBUS,
                                   SIGFPE,  SIGUSR1, SIGSEGV, SIGUSR2, SIGPIPE,   SIGALRM, SIGTERM,
                                   SIGXCPU, SIGXFSZ, SIGSYS,  SIGPROF, SIGVTALRM, SIGIO,   SIGPWR};

// What a signal handler needs in order to give the terminal back.
std::atomic<int> taken_fd = -1;
termios original_settings;
termios our_settings;

void give_back() {
  const int fd = taken_fd.exchange(-1);
  if (fd < 0) return;
  write_all(fd, kLeave);
  // Ctrl-Z stops a script around us first, and the shell may have put in its own settings since.
  termios settings{};
  if (tcgetattr(fd, &settings) == 0 && settings.c_lflag == our_settings.c_lflag &&
      settings.c_iflag == our_settings.c_iflag)
    tcsetattr(fd, TCSANOW, &original_settings);
}

void give_back_and_die(int number) {
  give_back();
  signal(number, SIG_DFL);
  raise(number);
}

void guard_against_signals() {
  for (const int number : kFatalSignals) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
      signal(number, give_back_and_die);
  }
  // Losing the foreground must not stop us halfway through giving the terminal back.
  signal(SIGTTIN, SIG_IGN);
  signal(SIGTTOU, SIG_IGN);
  set_before_suspension(give_back);
}

bool is_ready(int fd, short event) {
  pollfd request{fd, event, 0};
  return poll(&request, 1, 0) > 0;
}

}  // namespace

Screen::Screen()
    : input_(isatty(STDIN_FILENO) != 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open("/dev/tty", O_RDONLY | O_CLOEXEC)),
      output_(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)),
      terminal_(Terminal::of(STDOUT_FILENO)) {
  const char* type = std::getenv("TERM");
  if (!input_ || isatty(output_.get()) == 0 ||
      (type != nullptr && std::string_view(type) == "dumb")) {
    throw Error(
        "top needs a terminal that it can draw on. Without one, use 'truestack record', as in "
        "'truestack record -p PID -d 10s'.");
  }
}

Screen::~Screen() {
  if (taken_fd >= 0) tcflush(input_.get(), TCIFLUSH);  // keys for us must not reach the shell
  give_back();
}

bool Screen::take() {
  const int fd = output_.get();
  const pid_t foreground = tcgetpgrp(fd);
  termios settings{};
  if ((foreground > 0 && foreground != getpgrp()) || tcgetattr(fd, &settings) != 0) {
    give_back();
    return false;
  }
  // After SIGSTOP, which gives no notice, the shell will have put its own settings back.
  if (taken_fd >= 0 && (settings.c_lflag & ICANON) == 0) return false;
  if (taken_fd < 0) original_settings = settings;
  guard_against_signals();
  settings.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
  settings.c_iflag &= ~static_cast<tcflag_t>(IXON);
  settings.c_cc[VMIN] = 1;
  settings.c_cc[VTIME] = 0;
  our_settings = settings;
  taken_fd = fd;
  tcsetattr(fd, TCSANOW, &settings);
  write_all(fd, kEnter);
  return true;
}

bool Screen::update() {
  winsize size{};
  if (ioctl(output_.get(), TIOCGWINSZ, &size) != 0) has_hung_up_ = true;
  if (size.ws_col == 0 || size.ws_row == 0) size = {24, 80};
  if (take() || size.ws_col != terminal_.width || size.ws_row != height_) forget();
  terminal_.width = size.ws_col;
  height_ = size.ws_row;
  return drawn_.empty() && taken_fd >= 0;
}

std::vector<Key> Screen::read_keys() {
  bool is_all = true;
  if (taken_fd >= 0 && is_ready(input_.get(), POLLIN)) {
    std::array<char, 256> buffer{};
    const ssize_t size = read(input_.get(), buffer.data(), buffer.size());
    if (size == 0) has_hung_up_ = true;
    if (size > 0) typed_.append(buffer.data(), static_cast<size_t>(size));
    is_all = size <= 0;
  }
  std::vector<Key> keys;
  while (const auto key = take_key(typed_, is_all)) keys.push_back(*key);
  return keys;
}

bool Screen::draw(const std::vector<std::string>& lines) {
  if (taken_fd < 0) return true;
  if (!is_ready(output_.get(), POLLOUT)) return false;
  std::string changes;
  for (size_t row = 0; row < lines.size(); ++row) {
    if (row >= drawn_.size() || drawn_[row] != lines[row])
      changes += fmt::format("\x1b[{}H\x1b[K{}", row + 1, lines[row]);
  }
  write_all(output_.get(), changes);
  drawn_ = lines;
  return true;
}

}  // namespace truestack
