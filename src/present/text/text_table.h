#pragma once

#include <string>
#include <vector>

#include "present/text/terminal.h"
#include "present/text/words.h"

namespace truestack {

// Columns of numbers, and a label that takes the rest of the width.
// A column without content is left out.
class TextTable {
 public:
  struct Column {
    std::string title;
    int dispensable = 0;  // in a narrow terminal, the highest goes first; 0 always stays
  };

  TextTable(std::vector<Column> columns, std::string label_title);

  // All text must be printable.
  void add_row(std::vector<std::string> cells, Label label);

  std::string render(const Terminal& terminal) const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Label label;
  };

  std::vector<size_t> column_widths(const Terminal& terminal) const;

  std::vector<Column> columns_;
  std::string label_title_;
  std::vector<Row> rows_;
};

}  // namespace truestack
