#pragma once

#include <string>
#include <vector>

#include "present/text/spelling.h"
#include "present/text/terminal.h"

namespace truestack {

// Columns of numbers, and a label that takes the rest of the width.
// A column without content is left out.
struct TextTable {
  struct Column {
    std::string title;
    int dispensable = 0;  // in a narrow terminal, the highest goes first; 0 always stays
  };
  // All its text must be printable.
  struct Row {
    std::vector<std::string> cells;
    Label label;
    FunctionId function{};             // that the label names, if a page is to link to it
    std::vector<std::string> details;  // paragraphs under its line
    std::string code;                  // the source of the label's line
    std::string callee;                // the library's function that it calls
  };

  // Missing cells are empty.
  Row& add_row(std::vector<std::string> cells, Label label, FunctionId function = {});
  std::string render(const Terminal& terminal) const;

  std::vector<Column> columns;
  std::string label_title;
  std::vector<Row> rows;
};

}  // namespace truestack
