// A report has a table, and under each row a tree with its small branches left out. The same
// samples appear under many rows, so there are no stacks to recover. But every two neighbours in a
// tree are a true call, and each sample is in a tree once at most. So each tree gives a lower bound
// for the cost of each call, and the best of these bounds is taken.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/text_fields.h"
#include "formats/io/lines.h"
#include "formats/perf/names.h"
#include "formats/perf/perf.h"
#include "formats/perf/report_text.h"
#include "formats/transform/omissions.h"

namespace truestack {
namespace {

using perf::ReportRow;
using perf::ReportTable;
using perf::TreeLine;

// Percentages are printed with two decimals.
constexpr double kRounding = 0.0051;

// Rows pad addresses with zeros, and trees don't.
std::string tree_name(std::string_view name) {
  const auto address =
      name.starts_with("0x") ? parse_integer<uint64_t>(name.substr(2), 16) : std::nullopt;
  return address ? fmt::format("{:#x}", *address) : std::string(name);
}

// Our own reports have Python functions, with FILE[:LINE] for their object.
FunctionId function_of(Stacks& stacks, const ReportRow& row, bool is_ours) {
  std::string_view file = row.object;
  const auto line = parse_integer<int32_t>(file.substr(file.rfind(':') + 1));
  if (is_ours && line && file.find(':') != std::string_view::npos) {
    return stacks.intern(Function{FrameKind::Python, stacks.intern(row.symbol),
                                  stacks.intern(file.substr(0, file.rfind(':'))), *line});
  }
  if (is_ours && (file.ends_with(".py") || file.starts_with('<')))
    return stacks.intern(
        Function{FrameKind::Python, stacks.intern(row.symbol), stacks.intern(file)});
  if (is_ours && file.empty() && row.symbol.starts_with('['))
    return stacks[stacks.marker(row.symbol)].function;
  return perf::function_of(stacks, row.symbol, row.object, row.in_kernel);
}

double whole_of(const ReportRow& row) { return row.children.value_or(row.self); }

// Each line's share of the profile.
std::vector<double> shares_of(const ReportRow& row, bool is_fractal) {
  std::vector<double> shares;
  std::vector<double> path;
  for (const TreeLine& line : row.tree) {
    path.resize(line.depth);
    const double above = path.empty() ? whole_of(row) : path.back();
    path.push_back(line.percent ? *line.percent * (is_fractal ? above / 100 : 1) : above);
    shares.push_back(path.back());
  }
  return shares;
}

// With `-g fractal`, a percentage is of the line above, and so may exceed its row's.
bool is_fractal(const ReportTable& table) {
  size_t trees = 0;
  size_t exceeding = 0;
  for (const ReportRow& row : table.rows) {
    if (std::ranges::none_of(row.tree, [](const auto& line) { return line.percent.has_value(); }))
      continue;
    ++trees;
    const auto exceeds = [&](const TreeLine& line) {
      return line.percent > whole_of(row) + 2 * kRounding;
    };
    if (std::ranges::any_of(row.tree, exceeds)) ++exceeding;
  }
  return 2 * exceeding > trees;
}

bool starts_elsewhere(const ReportRow& row) {
  return std::ranges::any_of(row.tree, [&](const TreeLine& line) {
    return line.depth == 0 && line.name != row.symbol && !line.name.ends_with("(inlined)");
  });
}

bool ends_at_itself(const ReportRow& row) {
  for (size_t i = 0; i < row.tree.size(); ++i) {
    const bool is_end = i + 1 == row.tree.size() || row.tree[i + 1].depth <= row.tree[i].depth;
    if (is_end && row.tree[i].name == row.symbol) return true;
  }
  return false;
}

// The text doesn't say which way its trees run, but a function's own samples show it. Towards
// callers, their chains start at the function. Towards callees, they start at the outermost frame
// and end at the function.
bool runs_to_callees(const ReportTable& table) {
  if (table.shows_callees) return *table.shows_callees;
  constexpr double kUsualThreshold = 0.5;
  const bool has_children = table.rows.front().children.has_value();
  size_t witnesses = 0;
  size_t to_callees = 0;
  bool has_bare_root = false;
  for (const ReportRow& row : table.rows) {
    if (row.tree.empty() && whole_of(row) > row.self + 10) has_bare_root = true;
    if (row.tree.empty() || row.self < kUsualThreshold || row.symbol.starts_with("0x")) continue;
    ++witnesses;
    if (table.starts_with_symbol ? ends_at_itself(row) : starts_elsewhere(row)) ++to_callees;
  }
  // With the starts left out, and the ends often too small to be shown, perf's default holds
  // unless an outermost function, which has no callers, has no tree either.
  if (witnesses == 0 || (table.starts_with_symbol && has_children && !has_bare_root))
    return has_children;
  return 4 * to_callees > witnesses;
}

class GraphMaker {
 public:
  GraphMaker(const ReportTable& table, Stacks& stacks)
      : table_(table),
        stacks_(stacks),
        is_fractal_(is_fractal(table)),
        to_callees_(runs_to_callees(table)) {}

  // In percent, or in samples if `samples` is their number.
  CallGraph make(std::optional<double> samples) {
    for (const ReportRow& row : table_.rows) add_row(row, samples.has_value());
    for (size_t i = 0; i < table_.rows.size(); ++i) add_tree(table_.rows[i], functions_[i]);

    const auto amount = [&](double percent) {
      return samples ? std::round(percent * *samples / 100) : std::min(percent, 100.0);
    };
    CallGraph graph{.total = samples.value_or(100)};
    for (auto& [function, node] : nodes_) {
      node.total = std::max(node.self, amount(std::max(node.total, seen_totals_[function])));
      graph.nodes.push_back(node);
    }
    for (const auto& [call, percent] : calls_)
      graph.edges.push_back(
          {stacks_.intern(Frame{.function = call.first}), call.second, amount(percent)});
    return graph;
  }

 private:
  using Call = std::pair<FunctionId, FunctionId>;

  void add_row(const ReportRow& row, bool counts_samples) {
    const FunctionId function =
        functions_.emplace_back(function_of(stacks_, row, table_.shows_callees.has_value()));
    CallGraph::Node& node = nodes_[function];
    node.function = function;
    node.self += counts_samples ? static_cast<double>(*row.samples) : row.self;
    node.total += row.children.value_or(0);

    const std::string_view place = base_name(row.object);
    for (const std::string& name :
         {tree_name(row.symbol), fmt::format("{} ({})", row.symbol, place)}) {
      // A name that two libraries have could be either.
      FunctionId& named = by_name_.try_emplace(name, function).first->second;
      if (named != function) named = FunctionId::None;
    }
  }

  FunctionId find(const TreeLine& line, const ReportRow& row, FunctionId own) const {
    if (line.depth == 0 && line.name == row.symbol) return own;
    const auto found = by_name_.find(tree_name(line.name));
    return found == by_name_.end() ? FunctionId::None : found->second;
  }

  // Whether the row's own function, left out, is what a line at the top of its tree hangs from.
  bool hangs_from_row(const ReportRow& row, const TreeLine& line, double share) const {
    if (table_.shows_callees) return true;
    if (!table_.starts_with_symbol || tree_name(line.name) == row_name_) return false;
    // Towards callees, the row's own samples are shown with their whole stack instead.
    return !to_callees_ || share > row.self + 2 * kRounding;
  }

  void add_tree(const ReportRow& row, FunctionId own) {
    const std::vector<double> shares = shares_of(row, is_fractal_);
    row_name_ = tree_name(row.symbol);
    std::map<Call, double> calls;
    std::map<Call, int> calls_on_path;
    std::map<FunctionId, int> functions_on_path{{own, 1}};
    std::vector<Call> path;
    for (size_t i = 0; i < row.tree.size(); ++i) {
      const TreeLine& line = row.tree[i];
      for (; path.size() > line.depth; path.pop_back()) {
        --calls_on_path[path.back()];
        --functions_on_path[path.back().second];
      }
      FunctionId above = path.empty() ? FunctionId::None : path.back().second;
      if (path.empty() && hangs_from_row(row, line, shares[i])) above = own;
      const FunctionId function = find(line, row, own);
      if (calls_on_path[path.emplace_back(above, function)]++ == 0) calls[path.back()] += shares[i];
      if (functions_on_path[function]++ == 0 && !row.children) seen_totals_[function] += shares[i];
    }
    if (!row.children) seen_totals_[own] += row.self;

    for (const auto& [pair, share] : calls) {
      if (pair.first == FunctionId::None || pair.second == FunctionId::None) continue;
      // Without Children, each sample is under one row only, so the trees add up.
      double& known = calls_[to_callees_ ? pair : Call(pair.second, pair.first)];
      known = row.children ? std::max(known, share) : known + share;
    }
  }

  const ReportTable& table_;
  Stacks& stacks_;
  bool is_fractal_;
  bool to_callees_;
  std::string row_name_;               // as its tree spells it
  std::vector<FunctionId> functions_;  // by row
  std::map<std::string, FunctionId> by_name_;
  std::map<FunctionId, CallGraph::Node> nodes_;
  std::map<FunctionId, double> seen_totals_;
  std::map<Call, double> calls_;
};

// The number of samples, if the rows count them and all weigh the same. Where they don't, a
// percentage can't be turned into samples.
std::optional<double> countable_samples(const ReportTable& table) {
  double listed = 0;
  double percent = 0;
  for (const ReportRow& row : table.rows) {
    if (!row.samples) return std::nullopt;
    listed += static_cast<double>(*row.samples);
    percent += row.self;
  }
  double all = listed;
  if (table.samples) {
    all = std::max(listed, static_cast<double>(*table.samples));
  } else if (percent > 0 && percent < 100 - kRounding * static_cast<double>(table.rows.size())) {
    all = std::round(100 * listed / percent);
  }
  const auto agrees = [&](const ReportRow& row) {
    return std::abs(100 * static_cast<double>(*row.samples) / all - row.self) <= 2 * kRounding;
  };
  return all > 0 && std::ranges::all_of(table.rows, agrees) ? std::optional(all) : std::nullopt;
}

// The first, or of a hybrid CPU's tables for that event the one that counted most.
const ReportTable& choose_table(const std::vector<ReportTable>& tables) {
  const ReportTable* chosen = &tables.front();
  for (const ReportTable& table : tables) {
    if (perf::plain_event_name(table.event) == perf::plain_event_name(chosen->event) &&
        table.event_count > chosen->event_count)
      chosen = &table;
  }
  return *chosen;
}

void describe_table(const ReportTable& table, bool counts_samples, Info& info) {
  const std::string event = perf::plain_event_name(table.event);
  const bool is_clock = event == "cpu-clock" || event == "task-clock";
  info.measure().unit = Unit(counts_samples ? "samples" : "percent");
  if (is_clock || event == "cycles") info.measure().mode = Mode::Cpu;
  const uint64_t samples = info.quality.observations.value_or(0);
  if (is_clock && samples > 0 && table.event_count >= samples && table.event_count <= INT64_MAX)
    info.measure().period_ns = static_cast<int64_t>(table.event_count / samples);
}

void warn_of_gaps(const ReportTable& table, const std::string& name, Profile& profile) {
  double listed = 0;
  for (const ReportRow& row : table.rows) listed += row.self;
  if (listed < 100 - kRounding * static_cast<double>(table.rows.size())) {
    profile.warnings.emplace_back(fmt::format(
        "the rows of {} account for {:.2f}% of the profile. The rest was left out or cut off.",
        name, listed));
  }
  if (!table.rows.front().children) {
    profile.warnings.emplace_back(fmt::format(
        "{} has no Children column, so totals are only lower bounds. Use 'perf report --children'.",
        name));
  }
}

}  // namespace

bool looks_like_perf_report(std::string_view start) {
  return std::ranges::any_of(first_lines(start), perf::is_report_line);
}

void read_perf_report(Input& input, Profile& profile, Sink& /*sink*/) {
  perf::ReportText report = perf::parse_report(input);
  std::erase_if(report.tables, [](const ReportTable& table) { return table.rows.empty(); });
  if (report.tables.empty()) {
    throw Error(fmt::format("{} {}", input.name(),
                            report.is_cut_off ? "is cut off before its first row ends."
                                              : "has no rows with a symbol. Make it with 'perf "
                                                "report --stdio --sort dso,symbol'."));
  }
  const ReportTable& table = choose_table(report.tables);
  const std::optional<double> samples = countable_samples(table);
  profile.call_graph = GraphMaker(table, profile.stacks).make(samples);
  profile.info.quality.lost = report.lost;
  profile.info.quality.observations = table.samples;
  if (samples && *samples < 1e18)
    profile.info.quality.observations = static_cast<uint64_t>(*samples);
  describe_table(table, samples.has_value(), profile.info);

  if (report.tables.size() > 1) {
    profile.warnings.emplace_back(fmt::format("{} has {} events. Only {} was read.", input.name(),
                                              report.tables.size(), table.event));
  }
  if (report.is_cut_off) {
    note_damage(profile, fmt::format("{} is cut off. Its last line was left out.", input.name()));
  }
  warn_of_gaps(table, input.name(), profile);
}

}  // namespace truestack
