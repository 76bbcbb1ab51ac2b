#include "present/text/text_table.h"

#include <algorithm>

#include "present/text/code_line.h"

namespace truestack {
namespace {

constexpr size_t kGap = 2;

bool has_code(const TextTable::Row& row) { return !row.code.empty() || !row.callee.empty(); }

size_t indent_of(const std::vector<size_t>& widths) {
  size_t indent = kGap;
  for (const size_t width : widths) indent += width == 0 ? 0 : width + kGap;
  return indent;
}

std::string align(const std::vector<std::string>& cells, const std::vector<size_t>& widths) {
  std::string text;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] != 0) text.append(kGap + widths[i] - display_width(cells[i]), ' ') += cells[i];
  }
  return text.append(kGap, ' ');
}

std::vector<size_t> column_widths(const TextTable& table, const Terminal& terminal) {
  constexpr size_t kLeastForLabel = 34;
  constexpr size_t kMostForCode = 60;
  const auto& [columns, label_title, rows] = table;
  size_t room_for_label = kLeastForLabel;
  for (const auto& row : rows) {
    if (!has_code(row)) continue;
    const std::string all = fit(row.label, {}, Terminal::kUnlimited) + "  " +
                            fit_code(row.code, row.callee, Terminal::kUnlimited);
    room_for_label = std::max(room_for_label, std::min(display_width(all), kMostForCode));
  }
  std::vector<size_t> widths(columns.size());
  int most_dispensable = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    for (const auto& row : rows) widths[i] = std::max(widths[i], display_width(row.cells[i]));
    if (widths[i] != 0) widths[i] = std::max(widths[i], display_width(columns[i].title));
    most_dispensable = std::max(most_dispensable, columns[i].dispensable);
  }
  for (int level = most_dispensable;
       level > 0 && indent_of(widths) + room_for_label > terminal.width; --level) {
    for (size_t i = 0; i < widths.size(); ++i) {
      if (columns[i].dispensable == level) widths[i] = 0;
    }
  }
  return widths;
}

}  // namespace

TextTable::Row& TextTable::add_row(std::vector<std::string> cells, Label label,
                                   FunctionId function) {
  cells.resize(columns.size());
  return rows.emplace_back(Row{std::move(cells), std::move(label), function});
}

std::string TextTable::render(const Terminal& terminal) const {
  constexpr size_t kLongestAlignedName = 44;
  constexpr size_t kLeastRoom = 4;
  constexpr size_t kRoomForCode = 24;
  if (rows.empty()) return "";
  const std::vector<size_t> widths = column_widths(*this, terminal);
  const size_t indent = indent_of(widths);
  const size_t room = std::max(terminal.width, indent + kLeastRoom) - indent;

  // One long name must not push every place off the screen.
  size_t name_width = 0;
  for (const Row& row : rows) {
    const size_t width = display_width(row.label.name);
    if (!row.label.place.empty() && width <= std::min(kLongestAlignedName, room * 3 / 5))
      name_width = std::max(name_width, width);
  }

  const auto width_of = [&](const Row& row) {
    return display_width(fit(row.label, Terminal(), room, name_width));
  };
  size_t label_width = 0;
  for (const Row& row : rows) {
    if (has_code(row) && width_of(row) + kRoomForCode <= room)
      label_width = std::max(label_width, width_of(row));
  }

  std::vector<std::string> titles;
  titles.reserve(columns.size());
  for (const Column& column : columns) titles.push_back(column.title);
  std::string text = terminal.dim(align(titles, widths) + cut_end(label_title, room)) + "\n";
  for (const Row& row : rows) {
    text += align(row.cells, widths) + fit(row.label, terminal, room, name_width);
    if (const size_t start = std::max(label_width, width_of(row)) + kGap; start < room) {
      text.append(start - width_of(row), ' ') += fit_code(row.code, row.callee, room - start);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
    for (const std::string& detail : row.details) text += wrap(detail, terminal.width, "      ");
  }
  return text;
}

}  // namespace truestack
