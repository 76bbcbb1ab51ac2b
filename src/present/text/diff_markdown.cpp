#include "present/text/diff_markdown.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "present/text/diff_text.h"

namespace truestack {
namespace {

std::string code_span(std::string_view text) {
  if (text.empty()) return "";
  std::string fence = "`";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", text);
}

// A bar ends a cell even within a code span.
std::string table_row(const std::vector<std::string>& cells) {
  std::string row = "|";
  for (const std::string& cell : cells) {
    row += ' ';
    for (const char c : cell) row += c == '|' ? "\\|" : std::string(1, c);
    row += " |";
  }
  return row + "\n";
}

// For our own sentences: a unit or a version in them comes from a file.
std::string prose(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (std::string_view("\\`*_[]<>&~|$!#").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
    if (c == '@' || c == '/') escaped += "&#8203;";  // no mention or link
  }
  return escaped;
}

std::string render_table(const ChangeTable& table) {
  std::vector<size_t> used;
  std::vector<std::string> titles{table.label_title, "where"};
  std::string rule = "|---|---|";
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (std::ranges::all_of(table.rows, [&](const auto& row) { return row.cells[i].empty(); }))
      continue;
    used.push_back(i);
    titles.push_back(table.columns[i].title);
    rule += "--:|";
  }
  std::string text = fmt::format("\n**{}**\n\n{}{}\n", table.title, table_row(titles), rule);
  for (const TextTable::Row& row : table.rows) {
    std::vector<std::string> cells{code_span(row.label.name),
                                   code_span(row.label.shortest_place())};
    for (const size_t i : used) cells.push_back(row.cells[i]);
    text += table_row(cells);
  }
  if (table.all > table.rows.size())
    text += fmt::format("\n… and {} more.\n", format_count(table.all - table.rows.size()));
  return text;
}

}  // namespace

std::string render_comparison_as_markdown(const Comparison& comparison, const Gate& gate,
                                          const GateResult& result, const Listing& listing) {
  const auto amount = [&](size_t side) {
    const Selection& selection = *comparison.sides.at(side);
    return prose(spell_amount(selection.measure, selection.total));
  };
  std::string text = fmt::format("### truestack: {} → {}\n\n{}\n", amount(0), amount(1),
                                 prose(describe_total(comparison)));
  for (const std::string& sentence : describe_gate(comparison, gate, result, code_span))
    text += fmt::format("\n**{}**\n", sentence);
  for (const std::string& warning : comparison.warnings)
    text += fmt::format("\n> Warning: {}\n", prose(warning));
  const std::vector<ChangeTable> tables = tabulate_changes(comparison, listing);
  for (const ChangeTable& table : tables) text += render_table(table);
  const std::string others = describe_others(comparison, listing, !tables.empty());
  return others.empty() ? text : fmt::format("{}\n{}\n", text, others);
}

}  // namespace truestack
