#include "source/outline.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "base/text_fields.h"

namespace truestack {
namespace {

// Knows just enough of Python to tell where a statement ends.
class StatementScanner {
 public:
  bool is_inside_statement() const {
    return open_.size() > 1 || open_.back().brackets > 0 || is_continued_;
  }

  void scan(std::string_view line) {
    constexpr size_t kDeepest = 300;  // beyond CPython's own limit
    is_continued_ = false;
    for (size_t at = 0; at < line.size() && open_.size() < kDeepest;) {
      if (line[at] == '\\') {
        is_continued_ = at + 1 == line.size();
        at += line.substr(at).starts_with("\\{") ? 1 : 2;
      } else {
        at += open_.back().is_code ? scan_code(line, at) : scan_text(line.substr(at));
      }
    }
    if (open_.back().quote.size() == 1 && !is_continued_) open_.pop_back();
  }

 private:
  // The file's code, a string, or the code or the format in a field of an f-string. From 3.12 a
  // field may hold any code, with the string's own quotes too.
  struct Part {
    bool is_code = true;
    int brackets = 0;
    std::string_view quote;
    bool has_fields = false;
  };

  // Both return how many bytes they have used.
  size_t scan_code(std::string_view line, size_t at) {
    const char c = line[at];
    Part& part = open_.back();
    if (c == '#') return line.size() - at;
    if (c == '"' || c == '\'') {
      const bool is_triple = at + 2 < line.size() && line[at + 1] == c && line[at + 2] == c;
      open_.push_back(
          {false, 0, line.substr(at, is_triple ? 3 : 1), has_fields(line.substr(0, at))});
      return is_triple ? 3 : 1;
    }
    const bool ends_code_of_field = open_.size() > 1 && part.brackets == 0;
    if (c == '(' || c == '[' || c == '{') ++part.brackets;
    if (c == ')' || c == ']' || c == '}') part.brackets = std::max(part.brackets - 1, 0);
    if (c == ':' && ends_code_of_field) part = {.is_code = false, .has_fields = true};
    if (c == '}' && ends_code_of_field) open_.pop_back();
    return 1;
  }

  size_t scan_text(std::string_view rest) {
    const Part part = open_.back();
    const std::string_view end = part.quote.empty() ? "}" : part.quote;
    if (rest.front() == end.front() && rest.starts_with(end)) {
      open_.pop_back();
      return end.size();
    }
    if (!part.has_fields || rest.front() != '{') return 1;
    if (!part.quote.empty() && rest.starts_with("{{")) return 2;
    open_.emplace_back();
    return 1;
  }

  // Whether the prefix that `code` ends with is that of an f-string or a t-string.
  static bool has_fields(std::string_view code) {
    const size_t size = code.size() - (code.find_last_not_of("fFtTrR") + 1);
    const std::string_view prefix = code.substr(code.size() - size);
    code.remove_suffix(size);
    return size <= 2 && prefix.find_first_of("fFtT") != std::string_view::npos &&
           (code.empty() || std::isalpha(static_cast<uint8_t>(code.back())) == 0);
  }

  std::vector<Part> open_ = std::vector<Part>(1);
  bool is_continued_ = false;
};

std::optional<Definition> parse_header(std::string_view statement) {
  std::string_view keyword = take_word(statement);
  if (keyword == "async") keyword = take_word(statement);
  if (keyword != "def" && keyword != "class") return std::nullopt;
  skip_blanks(statement);
  return Definition{statement.substr(0, statement.find_first_of(" \t([:\\")), keyword == "class"};
}

class Outliner {
 public:
  void add_line(std::string_view line) {
    ++number_;
    if (!scanner_.is_inside_statement()) {
      const size_t indent = line.find_first_not_of(" \t\f");
      if (indent == std::string_view::npos || line[indent] == '#') return;
      begin_statement(line.substr(indent), indent);
    }
    scanner_.scan(line);
    if (is_in_header_) definitions_.back().header_end = number_;
    for (const Open& each : open_) definitions_[each.index].last = number_;
  }

  std::vector<Definition> take() { return std::move(definitions_); }

 private:
  struct Open {
    size_t index;
    size_t indent;
  };

  void begin_statement(std::string_view statement, size_t indent) {
    constexpr size_t kDeepest = 100;  // CPython's own limit on indentation
    while (!open_.empty() && open_.back().indent >= indent) open_.pop_back();
    const int32_t first = decorated_from_ != 0 ? decorated_from_ : number_;
    decorated_from_ = statement.starts_with('@') ? first : 0;
    auto definition = parse_header(statement);
    is_in_header_ = definition && open_.size() < kDeepest;
    if (!is_in_header_) return;
    definition->first = first;
    definition->header = number_;
    if (!open_.empty()) definition->outer = static_cast<int32_t>(open_.back().index);
    open_.push_back({definitions_.size(), indent});
    definitions_.push_back(*definition);
  }

  std::vector<Definition> definitions_;
  std::vector<Open> open_;
  StatementScanner scanner_;
  int32_t number_ = 0;
  int32_t decorated_from_ = 0;
  bool is_in_header_ = false;
};

}  // namespace

std::vector<Definition> find_definitions(std::span<const std::string_view> lines) {
  Outliner outliner;
  for (const std::string_view line : lines) outliner.add_line(line);
  return outliner.take();
}

}  // namespace truestack
