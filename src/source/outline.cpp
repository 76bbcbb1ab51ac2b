#include "source/outline.h"

#include <algorithm>
#include <optional>

#include "base/text_fields.h"

namespace truestack {
namespace {

// Knows just enough of Python to tell where a statement ends.
class StatementScanner {
 public:
  bool is_inside_statement() const { return depth_ > 0 || !quote_.empty() || is_continued_; }

  void scan(std::string_view line) {
    is_continued_ = false;
    for (size_t at = 0; at < line.size(); ++at) {
      const char c = line[at];
      if (c == '\\') {
        is_continued_ = ++at == line.size();
      } else if (!quote_.empty()) {
        if (c != quote_.front() || !line.substr(at).starts_with(quote_)) continue;
        at += quote_.size() - 1;
        quote_ = {};
      } else if (c == '"' || c == '\'') {
        const bool is_triple = at + 2 < line.size() && line[at + 1] == c && line[at + 2] == c;
        quote_ = line.substr(at, is_triple ? 3 : 1);
        at += quote_.size() - 1;
      } else if (c == '#') {
        break;
      } else if (c == '(' || c == '[' || c == '{') {
        ++depth_;
      } else if (c == ')' || c == ']' || c == '}') {
        depth_ = std::max(depth_ - 1, 0);
      }
    }
    if (quote_.size() == 1 && !is_continued_) quote_ = {};
  }

 private:
  int depth_ = 0;
  std::string_view quote_;
  bool is_continued_ = false;
};

std::optional<Definition> parse_header(std::string_view statement) {
  std::string_view keyword = take_word(statement);
  if (keyword == "async") keyword = take_word(statement);
  if (keyword != "def" && keyword != "class") return std::nullopt;
  skip_blanks(statement);
  return Definition{statement.substr(0, statement.find_first_of(" \t([:\\")), keyword == "class"};
}

}  // namespace

std::vector<Definition> find_definitions(std::span<const std::string_view> lines) {
  constexpr size_t kDeepest = 100;  // CPython's own limit on indentation
  struct Open {
    size_t index;
    size_t indent;
  };
  std::vector<Definition> definitions;
  std::vector<Open> open;
  StatementScanner scanner;
  int32_t number = 0;
  int32_t decorated_from = 0;
  bool is_in_header = false;
  for (const std::string_view line : lines) {
    ++number;
    if (!scanner.is_inside_statement()) {
      const size_t indent = line.find_first_not_of(" \t\f");
      if (indent == std::string_view::npos || line[indent] == '#') continue;
      while (!open.empty() && open.back().indent >= indent) open.pop_back();
      const int32_t first = decorated_from != 0 ? decorated_from : number;
      decorated_from = line[indent] == '@' ? first : 0;
      auto definition = parse_header(line.substr(indent));
      is_in_header = definition && open.size() < kDeepest;
      if (is_in_header) {
        definition->first = first;
        definition->header = number;
        open.push_back({definitions.size(), indent});
        definitions.push_back(*definition);
      }
    }
    scanner.scan(line);
    if (is_in_header) definitions.back().header_end = number;
    for (const Open& each : open) definitions[each.index].last = number;
  }
  return definitions;
}

}  // namespace truestack
