#include "native/symbols/cython_lines.h"

#include <algorithm>
#include <climits>

#include "base/text_fields.h"

namespace truestack {
namespace {

// From `static PyObject *__pyx_pf_3mod_f(PyObject *self) {`. Empty for any other line.
std::string_view defined_symbol(std::string_view text) {
  if (!text.ends_with('{') && !text.ends_with("*/")) return {};
  if (text.starts_with(' ') || text.ends_with("/*proto*/") || text.starts_with("/*")) return {};
  text = text.substr(0, text.find('('));
  const size_t start = text.find_last_of(" *");
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + 1);
  return text.starts_with("__pyx_") ? text : std::string_view();
}

}  // namespace

// From `/* "package/module.pyx":12`.
std::optional<CythonLines::Statement> CythonLines::parse_comment(std::string_view text,
                                                                 int c_line) {
  constexpr std::string_view kStart = "/* \"";
  const size_t end = text.rfind("\":");
  if (!text.starts_with(kStart) || end == std::string_view::npos || end <= kStart.size())
    return std::nullopt;
  const std::string_view file = text.substr(kStart.size(), end - kStart.size());
  text.remove_prefix(end + 2);
  const uint64_t line = take_number(text);
  if (!text.empty() || line == 0 || line > INT_MAX) return std::nullopt;
  if (files_.empty() || files_.back() != file) files_.emplace_back(file);
  return Statement{c_line, files_.size() - 1, static_cast<int>(line)};
}

CythonLines::CythonLines(std::string_view c_text) {
  std::optional<Statement> last;  // a function's own comment comes before it
  bool is_inside = false;
  for (int c_line = 1; !c_text.empty() && c_line < INT_MAX; ++c_line) {
    std::string_view text = take_until(c_text, '\n');
    text = text.substr(0, text.find_last_not_of(" \t\r") + 1);
    if (const auto statement = parse_comment(trim(text), c_line)) {
      last = statement;
      if (is_inside) definitions_.back().statements.push_back(*statement);
    } else if (const std::string_view symbol = defined_symbol(text); !symbol.empty() && last) {
      definitions_.push_back({std::string(symbol), c_line, c_line, {*last}});
      is_inside = true;
    }
    if (is_inside) definitions_.back().last_line = c_line;
    if (text == "}") is_inside = false;
  }
}

std::optional<CythonLines::Place> CythonLines::find(std::string_view symbol, int c_line) const {
  const auto after = std::ranges::upper_bound(definitions_, c_line, {}, &Definition::first_line);
  if (after == definitions_.begin()) return std::nullopt;
  const Definition& definition = *std::prev(after);
  // The compiler's copies of a function have endings such as `.isra.0`.
  if (c_line > definition.last_line || definition.symbol != symbol.substr(0, symbol.find('.')))
    return std::nullopt;
  const Statement& statement =
      *std::prev(std::ranges::upper_bound(definition.statements, c_line, {}, &Statement::c_line));
  return Place{files_[statement.file], statement.line};
}

}  // namespace truestack
