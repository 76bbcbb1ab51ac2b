#include "formats/perf/report_text.h"

#include <algorithm>

#include "formats/io/limits.h"
#include "formats/io/lines.h"

namespace truestack::perf {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// "12.50%" or, in many locales, "12,50%".
std::optional<double> parse_percent(std::string_view word) {
  constexpr double kLargest = 10'000;  // some versions of perf count recursion again
  if (!word.ends_with('%')) return std::nullopt;
  std::string digits(word.substr(0, word.size() - 1));
  std::ranges::replace(digits, ',', '.');
  const auto value = parse_decimal(digits, std::chars_format::fixed);
  return value >= 0 && value <= kLargest ? value : std::nullopt;
}

// Where "[.] " or "[k] " is, which comes before each symbol.
size_t find_level(std::string_view text) {
  for (size_t at = 0; (at = text.find('[', at)) != kNowhere && at + 4 < text.size(); ++at) {
    if (text[at + 2] == ']' && (text[at + 3] == ' ' || text[at + 3] == '\t') &&
        std::string_view(".kguH").find(text[at + 1]) != kNowhere)
      return at;
  }
  return kNowhere;
}

// Removes the last column's value from `text`. Aligned columns are two blanks or more apart; in
// pasted text, a value is one word unless it is one of those known to have several.
std::string_view take_last_value(std::string_view& text, bool is_aligned) {
  text = trim(text);
  size_t start = is_aligned ? text.rfind("  ") : kNowhere;
  if (start == kNowhere) {
    start = text.find_last_of(" \t");
    if (text.ends_with(" (deleted)") && start > 0) start = text.find_last_of(" \t", start - 1);
    const auto begins = [&](std::string_view prefix, ptrdiff_t words) {
      const size_t at = text.rfind(prefix);
      if (at != kNowhere && std::ranges::count(text.substr(at), ' ') < words) start = at - 1;
    };
    begins("[JIT] tid ", 3);
    begins("<frozen ", 2);
  }
  const std::string_view value = trim(text.substr(start + 1));
  text = trim(text.substr(0, start + 1));
  return value;
}

// One word for each value of a row.
std::vector<std::string> parse_titles(std::string_view line) {
  constexpr size_t kMostColumns = 256;
  std::vector<std::string> titles;
  while (!line.empty() && titles.size() < kMostColumns) {
    const std::string_view word = take_word(line);
    if (word != "Shared" && word != "[IPC" && !word.empty()) titles.emplace_back(word);
  }
  return titles;
}

bool are_titles(std::string_view line) {
  const std::string_view first = take_word(line);
  return (first == "Overhead" || first == "Children") &&
         (line.find("Symbol") != kNowhere || line.find("Shared Object") != kNowhere ||
          line.find("Command") != kNowhere);
}

std::string_view without_hash(std::string_view line) {
  line = trim(line);
  return trim(line.substr(line.starts_with('#') ? 1 : 0));
}

std::optional<std::string_view> after(std::string_view text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return std::nullopt;
  return trim(text.substr(prefix.size()));
}

class Parser {
 public:
  explicit Parser(Input& input) : input_(input) {}

  ReportText parse() {
    LineReader lines(input_);
    while (const auto whole = lines.next()) {
      const std::string_view line = trim(*whole);
      if (line.empty() || read_comment(line)) continue;
      report_.is_cut_off = !lines.was_terminated();
      if (report_.is_cut_off) break;
      kTableLimit.check(++entries_, input_.name());
      if (!read_row(line) && is_in_row_) read_tree_line(line);
    }
    return std::move(report_);
  }

 private:
  // A `--P%--` line, whose chain may go on in the lines after it.
  struct Fork {
    size_t bars;
    uint32_t depth;
  };

  ReportTable& table() {
    return report_.tables.empty() ? report_.tables.emplace_back() : report_.tables.back();
  }

  void hold(size_t bytes) { kWholeFileLimit.check(held_bytes_ += bytes, input_.name()); }

  // Markdown takes the `#` away.
  bool read_comment(std::string_view line) {
    const std::string_view text = without_hash(line);
    if (const auto lost = after(text, "Total Lost Samples:")) {
      report_.lost = parse_integer<uint64_t>(*lost);
    } else if (auto samples = after(text, "Samples:")) {
      begin_table(*samples);
    } else if (const auto count = after(text, "Event count (approx.):")) {
      table().event_count = parse_integer<uint64_t>(*count).value_or(0);
    } else if (const auto trees = after(text, "Trees:")) {
      table().shows_callees = trees->starts_with("callees");
    } else if (are_titles(text)) {
      titles_ = parse_titles(text);
    } else if (!line.starts_with('#')) {
      return false;
    }
    is_in_row_ = false;
    return true;
  }

  void begin_table(std::string_view text) {
    kTableLimit.check(++entries_, input_.name());
    hold(sizeof(ReportTable) + text.size());
    if (!table().rows.empty()) report_.tables.emplace_back();
    table().samples = parse_integer<uint64_t>(take_word(text));
    const size_t open = text.find('\'');
    if (open != kNowhere) table().event = text.substr(open + 1, text.rfind('\'') - open - 1);
  }

  bool has_title(std::string_view title) const {
    return std::ranges::find(titles_, title) != titles_.end();
  }

  bool read_row(std::string_view line) {
    std::vector<double> percents;
    std::string_view text = line;
    for (std::string_view rest = text; const auto percent = parse_percent(take_word(rest));
         text = rest)
      percents.push_back(*percent);
    if (percents.empty()) return false;
    const size_t level = find_level(text);
    is_in_row_ = level != kNowhere;
    if (!is_in_row_) return true;

    // Events recorded as a group each have a value in every column. The first is the leader's.
    const bool has_children = titles_.empty() ? percents.size() > 1 : has_title("Children");
    const size_t columns = 1 + (has_children ? 1 : 0) + (has_title("sys") ? 2 : 0);
    const size_t events = std::max<size_t>(percents.size() / columns, 1);
    ReportRow& row = table().rows.emplace_back();
    row.self = percents[has_children && percents.size() > events ? events : 0];
    if (has_children) row.children = percents[0];
    row.in_kernel = text[level + 1] == 'k';

    std::string_view before = text.substr(0, level);
    for (size_t i = 0; has_title("Samples") && i < events; ++i) {
      const auto samples = parse_integer<uint64_t>(take_word(before));
      if (i == 0) row.samples = samples;
    }
    for (size_t i = 0; has_title("Period") && i < events; ++i) take_word(before);
    table().starts_with_symbol = trim(before).empty();
    read_names(row, before, text.substr(level + 4), line.find("%  ") != kNowhere);
    hold(sizeof row + row.symbol.size() + row.object.size());
    forks_.clear();
    return true;
  }

  void read_names(ReportRow& row, std::string_view before, std::string_view rest, bool is_aligned) {
    const auto symbol = std::ranges::find(titles_, "Symbol");
    if (symbol == titles_.end()) {
      row.object = take_last_value(before, is_aligned);
      row.symbol = trim(rest);
      return;
    }
    for (auto title = titles_.end(); --title != symbol;) {
      // Our own reports leave the object out where there is none.
      if (is_aligned && trim(rest).find("  ") == kNowhere) break;
      const std::string_view value = take_last_value(rest, is_aligned);
      if (*title == "Object") row.object = value;
      if (rest.empty()) rest = std::exchange(row.object, "").empty() ? rest : value;
    }
    row.symbol = trim(rest);
    const auto object = std::find(titles_.begin(), symbol, "Object");
    for (auto title = symbol; title > object; --title)
      row.object = take_last_value(before, is_aligned);
  }

  // A fork that starts with `|--` has a later sibling, whose line has as many bars before it.
  // Any other fork hangs from the line above.
  void read_tree_line(std::string_view line) {
    const size_t start = line.find_first_not_of("| \t");
    if (start == kNowhere) return;
    std::vector<TreeLine>& tree = table().rows.back().tree;
    TreeLine next{.depth = tree.empty() ? 0 : tree.back().depth + 1};
    std::string_view name = line.substr(start);
    const size_t dashes = name.find("%--");
    if (name.starts_with("--") && dashes != kNowhere)
      next.percent = parse_percent(trim(name.substr(2, dashes - 1)));
    if (next.percent) {
      const bool has_sibling = start > 0 && line[start - 1] == '|';
      const size_t bars = static_cast<size_t>(std::ranges::count(line.substr(0, start), '|')) -
                          (has_sibling ? 1 : 0);
      while (!forks_.empty() && forks_.back().bars >= bars) {
        next.depth = forks_.back().depth;
        forks_.pop_back();
      }
      if (has_sibling) forks_.push_back({bars, next.depth});
      name.remove_prefix(dashes + 3);
    } else if (name.starts_with("---")) {
      name.remove_prefix(3);
    } else if (tree.empty()) {
      return;  // no tree starts with a bare name
    }
    next.name = trim(name);
    kDepthLimit.check(next.depth + 1, input_.name());
    hold(sizeof next + next.name.size());
    tree.push_back(std::move(next));
  }

  Input& input_;
  ReportText report_;
  std::vector<std::string> titles_;
  std::vector<Fork> forks_;  // that still await a sibling
  bool is_in_row_ = false;
  uint64_t entries_ = 0;
  uint64_t held_bytes_ = 0;
};

}  // namespace

bool is_report_line(std::string_view line) {
  if (are_titles(without_hash(line))) return true;
  return parse_percent(take_word(line)) && find_level(line) != kNowhere;
}

ReportText parse_report(Input& input) { return Parser(input).parse(); }

}  // namespace truestack::perf
