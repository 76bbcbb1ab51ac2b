#include "formats/io/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "formats/io/limits.h"

namespace truestack {
namespace {

bool is_ascii(std::string_view text) {
  unsigned bits = 0;
  for (const char c : text) bits |= static_cast<uint8_t>(c);
  return bits < 0x80;
}

char32_t from_windows_1252(uint8_t byte) {
  constexpr std::u32string_view kFrom80To9F =
      U"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  return byte < 0xA0 ? kFrom80To9F[byte - 0x80U] : char32_t{byte};
}

size_t find_line_end(std::string_view text) {
  // In steps, so that a file with only one kind of line end is not searched whole for the other.
  constexpr size_t kStep = 512;
  for (size_t at = 0; at < text.size(); at += kStep) {
    const std::string_view part = text.substr(at, kStep);
    const size_t feed = part.find('\n');
    const size_t end = std::min(feed, part.substr(0, feed).find('\r'));
    if (end != std::string_view::npos) return at + end;
  }
  return std::string_view::npos;
}

}  // namespace

LineReader::LineReader(Input& input) : input_(input) { input_.decode_as_text(); }

std::optional<std::string_view> LineReader::next() {
  std::string_view text = input_.peek_some();
  if (text.empty()) return std::nullopt;
  size_t end = find_line_end(text);
  // The two bytes after the line's end must be at hand too: it may be CR CR LF.
  while (end == std::string_view::npos || (text[end] == '\r' && end + 2 >= text.size())) {
    const size_t held = text.size();
    kLineLimit.check(std::min(held, end), input_.name());
    text = input_.peek(held * 2);
    end = find_line_end(text);
    if (text.size() == held) break;
  }
  terminated_ = end != std::string_view::npos;
  std::string_view line = text.substr(0, end);
  kLineLimit.check(line.size(), input_.name());
  const std::string_view after = text.substr(line.size());
  size_t end_bytes = terminated_ ? 1 : 0;
  if (after.starts_with("\r\n")) end_bytes = 2;
  if (after.starts_with("\r\r\n")) end_bytes = 3;  // CRLF, converted once more
  input_.skip(line.size() + end_bytes);
  ++number_;
  if (!is_ascii(line)) line = repair(line);
  // Ctrl-Z is how DOS tools end a file.
  return line.substr(0, line.find_last_not_of(" \t\x1a") + 1);
}

std::string_view LineReader::repair(std::string_view line) {
  repaired_.clear();
  while (!line.empty()) {
    const std::string_view before = line;
    char32_t c = take_code_point(line);
    if (c == kReplacementCharacter && before.size() - line.size() == 1) {
      c = from_windows_1252(static_cast<uint8_t>(before[0]));
      if (terminated_ && !std::exchange(has_warned_, true)) {
        input_.warnings.push_back(fmt::format(
            "line {} of {} is not UTF-8, and was read as Windows-1252. If names look wrong, save "
            "the file as UTF-8.",
            number_, input_.name()));
      }
    }
    // Files that were joined have byte order marks in the middle.
    if (c != 0xFEFF) append_utf8(repaired_, c == 0xA0 ? U' ' : c);
  }
  return repaired_;
}

std::vector<std::string> first_lines(std::string_view start, size_t most) {
  Input input = Input::from_bytes(std::string(start));
  LineReader reader(input);
  std::vector<std::string> lines;
  while (lines.size() < most) {
    const auto line = reader.next();
    if (!line) break;
    lines.emplace_back(*line);
  }
  return lines;
}

}  // namespace truestack
