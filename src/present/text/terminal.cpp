#include "present/text/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "os/self/environment.h"

namespace truestack {
namespace {

constexpr std::string_view kEllipsis = "…";
constexpr size_t kNarrowest = 40;

size_t columns_of(char32_t character) {
  if (character < 0x80) return 1;
  return static_cast<size_t>(utf8proc_charwidth(static_cast<utf8proc_int32_t>(character)));
}

}  // namespace

Terminal Terminal::of(int fd) {
  Terminal terminal;
  if (isatty(fd) != 0) {
    winsize size{};
    terminal.width = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
    terminal.colour =
        environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  }
  const std::string columns = environment_variable("COLUMNS");
  std::from_chars(columns.data(), columns.data() + columns.size(), terminal.width);
  terminal.width = std::clamp(terminal.width, kNarrowest, kUnlimited);
  return terminal;
}

std::string Terminal::bold(std::string_view text) const {
  return colour ? "\x1b[1m" + std::string(text) + "\x1b[0m" : std::string(text);
}

std::string Terminal::dim(std::string_view text) const {
  return colour ? "\x1b[2m" + std::string(text) + "\x1b[0m" : std::string(text);
}

size_t display_width(std::string_view text) {
  size_t width = 0;
  while (!text.empty()) width += columns_of(take_code_point(text));
  return width;
}

std::string cut_end(std::string_view text, size_t width) {
  if (display_width(text) <= width) return std::string(text);
  std::string kept;
  for (size_t used = 1; !text.empty();) {
    const char32_t character = take_code_point(text);
    used += columns_of(character);
    if (used > width) break;
    append_utf8(kept, character);
  }
  return kept.append(kEllipsis);
}

std::string cut_start(std::string_view text, size_t width) {
  size_t used = display_width(text);
  if (used <= width) return std::string(text);
  while (!text.empty() && used + 1 > width) used -= columns_of(take_code_point(text));
  return std::string(kEllipsis).append(text);
}

}  // namespace truestack
