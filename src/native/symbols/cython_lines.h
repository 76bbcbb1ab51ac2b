#pragma once

// Leads from the C that Cython has written to the lines that it was written for. Cython puts a
// comment that names the line before the code of each statement.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace truestack {

class CythonLines {
 public:
  struct Place {
    std::string file;  // as it was given to Cython
    int line = 0;
  };

  explicit CythonLines(std::string_view c_text);

  // Nothing unless that line is within a statement of the C function `symbol`. The file may be of
  // another build than the binary.
  std::optional<Place> find(std::string_view symbol, int c_line) const;

 private:
  struct Statement {
    int c_line = 0;
    size_t file = 0;
    int line = 0;
  };
  struct Definition {
    std::string symbol;
    int first_line = 0;
    int last_line = 0;
    std::vector<Statement> statements;
  };

  std::optional<Statement> parse_comment(std::string_view text, int c_line);

  std::vector<std::string> files_;
  std::vector<Definition> definitions_;
};

}  // namespace truestack
