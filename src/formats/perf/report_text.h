#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/input.h"

// What the text of `perf report --stdio` says, before any of it is interpreted. Nothing here
// depends on indentation or on the width of columns, because pasting loses both.
namespace truestack::perf {

// A line of the tree under a row. Each is followed by those below it.
struct TreeLine {
  std::string name;
  uint32_t depth = 0;             // from 0
  std::optional<double> percent;  // if not, the same as the line that it hangs from
};

struct ReportRow {
  std::optional<double> children;
  double self = 0;
  std::optional<uint64_t> samples;
  bool in_kernel = false;
  std::string symbol;
  std::string object;
  std::vector<TreeLine> tree;
};

// The part of a report that is about one event.
struct ReportTable {
  std::string event;
  std::optional<uint64_t> samples;  // unless rounded, as in "4K"
  uint64_t event_count = 0;
  bool starts_with_symbol = false;    // perf then leaves the first name out of a sole tree
  std::optional<bool> shows_callees;  // only our own reports say
  std::vector<ReportRow> rows;
};

struct ReportText {
  std::optional<uint64_t> lost;
  std::vector<ReportTable> tables;
  bool is_cut_off = false;
};

// Whether `line` is a row with a symbol, or the titles of the columns.
bool is_report_line(std::string_view line);

ReportText parse_report(Input& input);

}  // namespace truestack::perf
