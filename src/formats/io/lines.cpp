#include "formats/io/lines.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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
  // The byte after a CR must be at hand too: it may be an LF.
  while (end == std::string_view::npos || (text[end] == '\r' && end + 1 == text.size())) {
    const size_t held = text.size();
    kLineLimit.check(std::min(held, end), input_.name());
    text = input_.peek(held * 2);
    end = find_line_end(text);
    if (text.size() == held) break;
  }
  terminated_ = end != std::string_view::npos;
  std::string_view line = text.substr(0, end);
  kLineLimit.check(line.size(), input_.name());
  const size_t end_bytes = text.substr(line.size()).starts_with("\r\n") ? 2 : 1;
  input_.skip(line.size() + (terminated_ ? end_bytes : 0));
  ++number_;
  if (!is_ascii(line)) line = cleaned(line);
  line = line.substr(0, line.find_last_not_of(" \t") + 1);
  // A reader would take this for a cut, or for a part of the line's last word.
  if (!line.empty() && static_cast<uint8_t>(line.back()) < ' ' &&
      !std::exchange(has_control_, true)) {
    input_.warnings.emplace_back(
        fmt::format("line {} of {} ends in the control character {}, which is not text. Remove it.",
                    number_, input_.name(), printable(line.substr(line.size() - 1))));
  }
  return line;
}

std::string_view LineReader::cleaned(std::string_view line) {
  cleaned_.clear();
  while (!line.empty()) {
    const size_t before = line.size();
    const char32_t c = take_code_point(line);
    if (c == kReplacementCharacter && line.size() + 1 == before &&
        !std::exchange(is_malformed_, true))
      input_.warnings.push_back(not_utf8(fmt::format("line {} of {}", number_, input_.name())));
    // Files that were joined have byte order marks in the middle.
    if (c != 0xFEFF) append_utf8(cleaned_, c == 0xA0 ? U' ' : c);
  }
  return cleaned_;
}

std::optional<double> parse_decimal(std::string_view text, std::chars_format format) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, format);
  if (error == std::errc() && end == text.end() && std::abs(value) < 1e20) return value;
  return std::nullopt;
}

std::string not_utf8(std::string_view place) {
  return fmt::format(
      "{} is not UTF-8. Each byte that isn't reads as \uFFFD, so names that differ only there "
      "count "
      "as one. Save the file as UTF-8.",
      place);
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
