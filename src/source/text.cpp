#include "source/text.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/encoding.h"
#include "base/text.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

std::string_view take_line(std::string_view& text) {
  const auto* const end = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
  return line;
}

// As PEP 263 has it: in a comment on the first line, or on the second after one without code.
std::string declared_encoding(std::string_view bytes) {
  constexpr std::string_view kWord = "coding";
  for (int number = 1; number <= 2; ++number) {
    std::string_view line = trim(take_line(bytes));
    if (!line.empty() && !line.starts_with('#')) break;
    for (size_t at = 0; (at = line.find(kWord)) != std::string_view::npos;) {
      line.remove_prefix(at + kWord.size());
      if (!line.starts_with(':') && !line.starts_with('=')) continue;
      std::string name;
      for (const uint8_t c : trim(line.substr(1))) {
        if (std::isalnum(c) == 0 && c != '-' && c != '_' && c != '.') break;
        name += c == '_' ? '-' : static_cast<char>(std::tolower(c));
      }
      if (!name.empty()) return name;
    }
  }
  return "utf-8";
}

// Where iconv doesn't know Python's name. Emacs adds endings such as "-unix", which Python ignores.
std::string name_for_iconv(std::string name) {
  if (name == "utf8" || (name + "-").starts_with("utf-8-")) return "utf-8";
  for (const std::string_view latin : {"latin-1-", "iso-8859-1-", "iso-latin-1-"}) {
    if ((name + "-").starts_with(latin)) return "latin1";
  }
  if (name == "mac-roman" || name == "macroman") return "macintosh";
  if (name.starts_with("latin-")) std::erase(name, '-');
  return name;
}

}  // namespace

bool is_compiled_source(std::string_view path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".pyx", ".pxd", ".pxi", ".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".rs",
       ".go", ".zig", ".f", ".f90", ".S"});
  return std::ranges::any_of(kExtensions, [&](auto each) { return path.ends_with(each); });
}

SourceText::SourceText(std::string text, bool is_python)
    : text_(std::move(text)), is_python_(is_python) {
  for (std::string_view rest = text_; !rest.empty();) lines_.push_back(take_line(rest));
  if (is_python) definitions_ = find_definitions(lines_);
}

std::shared_ptr<const SourceText> SourceText::decode(std::string_view bytes, bool is_python) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (bytes.find('\0') != std::string_view::npos) return nullptr;
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const std::string encoding = is_python ? name_for_iconv(declared_encoding(bytes)) : "utf-8";
  if (encoding == "utf-8") return std::make_shared<SourceText>(valid_utf8(bytes), is_python);
  auto text = take_as_utf8(bytes, encoding);
  return text && bytes.empty() ? std::make_shared<SourceText>(std::move(*text), is_python)
                               : nullptr;
}

std::optional<std::string_view> SourceText::line(int64_t number) const {
  if (number < 1 || number > line_count()) return std::nullopt;
  return lines_[static_cast<size_t>(number) - 1];
}

}  // namespace truestack
