#include "present/text/report_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.h"
#include "base/text.h"
#include "present/findings/first_screen.h"
#include "present/text/quality.h"
#include "present/text/text_table.h"

namespace truestack {
namespace {

std::string describe_total(const Selection& selection) {
  std::vector<std::string> parts{describe_amount(selection)};
  if (selection.observations && !selection.measure.is_bare_count() &&
      !selection.measure.is_memory())
    parts.push_back(format_count(*selection.observations, "sample", "samples"));
  const Census& census = selection.census;
  if (selection.measure.mode == Mode::Tasks) {
    parts.emplace_back("summed over all tasks");
  } else if (selection.idle.weight > 0) {
    return join(parts, ", ");
  } else if (census.thread_count > 1) {
    parts.push_back(fmt::format("summed over {} threads", format_count(census.thread_count)));
  }
  if (census.processes.size() > 1)
    parts.back() += fmt::format(" in {} processes", format_count(census.processes.size()));
  return join(parts, ", ");
}

std::string render_quality(const Selection& selection, const Terminal& terminal) {
  // A number of samples alone is in the heading already.
  return render_quality(selection.profile.info, selection.findings.coverage, terminal, 2);
}

std::vector<std::string> describe_filters(const Selection& selection) {
  std::vector<std::string> sentences;
  if (const TimeRange& range = selection.range; !range.is_everything()) {
    sentences.push_back(fmt::format("Only from {} to {}.", spell_time(range.from_ns.value_or(0)),
                                    range.to_ns ? spell_time(*range.to_ns) : "the end"));
  }
  const double kept = selection.total + selection.idle.weight;
  if (kept < selection.unfiltered_total * (1 - 1e-9)) {
    sentences.push_back(fmt::format("The filters keep {} of {}; shares are of what they keep.",
                                    spell_share(kept, selection.unfiltered_total),
                                    spell_amount(selection.measure, selection.unfiltered_total)));
  }
  if (selection.idle.weight > 0) sentences.push_back(word_idle_waits(selection));
  if (selection.measure.mode == Mode::GilWait)
    sentences.emplace_back("A report of all samples, in mode wall, shows who held it meanwhile.");
  if (selection.is_estimate)
    sentences.emplace_back("An estimate: this profile has caller-callee totals, but no stacks.");
  return sentences;
}

// Each amount and its share, in two cells. Percentages are their own share.
std::vector<std::string> amount_cells(const Selection& selection,
                                      std::initializer_list<double> weights) {
  const bool is_share =
      selection.measure.unit.is_percent() && selection.total == selection.unfiltered_total;
  std::vector<std::string> cells;
  for (const double weight : weights) {
    const std::string number = spell_number(selection.measure, weight);
    cells.push_back(is_share ? "" : number);
    cells.push_back(is_share ? number : spell_share(weight, selection.total));
  }
  return cells;
}

Label label_of(const Group& group, Grouping grouping) {
  std::vector<std::string> ids;
  if (group.tid != 0) ids.push_back(fmt::format("tid {}", group.tid));
  if (group.pid != 0) ids.push_back(fmt::format("pid {}", group.pid));
  const std::string numbers = join(ids, ", ");
  if (group.name.empty()) return {numbers.empty() ? "[unknown]" : numbers};
  // Commands are long and often alike, so the number leads.
  if (grouping == Grouping::Process) return {numbers + "  " + printable(group.name)};
  return {printable(group.name), numbers};
}

void add_threads(TextTable& table, const Selection& selection, const Group& group, Label label,
                 bool with_gil) {
  constexpr size_t kFunctionsShown = 3;
  std::vector<std::string> cells = amount_cells(selection, {group.total});
  for (const auto& weight : {group.on_cpu, group.holding_gil, group.waiting_for_gil}) {
    cells.push_back(weight ? spell_number(selection.measure, *weight) : "");
    if (!with_gil) break;
  }
  table.add_row(cells, std::move(label));
  for (const auto& [function, self] : first_of(group.functions, kFunctionsShown)) {
    Label inner = label_of(selection.profile.stacks, function);
    // A marker's bytes have a row of their own, which is named as it is.
    if (selection.measure.is_memory() && inner.name == group.name) continue;
    inner.name = fmt::format("{:>8}  {}", spell_share(self, group.total), inner.name);
    table.add_row({}, inner);
  }
}

}  // namespace

std::vector<CallGraph::Node> ordered_functions(const Selection& selection, const Listing& listing) {
  std::vector<CallGraph::Node> nodes = selection.functions;
  if (listing.by_total) std::ranges::stable_sort(nodes, std::greater{}, &CallGraph::Node::total);
  return nodes;
}

std::string describe_amount(const Selection& selection) {
  const std::string& column = selection.profile.column;
  const std::string_view title = column.empty() ? title_of(selection.measure.mode) : column;
  const Measure& measure = selection.measure;
  return fmt::format("{}: {}{}{}", printable(title), spell_amount(measure, selection.total),
                     measure.unit.is_percent() ? " of the profile" : "",
                     measure.moment_ns ? " at " + spell_time(*measure.moment_ns) : "");
}

std::string render_filters(const Selection& selection, const Terminal& terminal) {
  return wrap(join(describe_filters(selection), " "), terminal.width);
}

std::vector<std::string> describe(const Selection& selection) {
  std::vector<std::string> sentences = describe_filters(selection);
  sentences.insert(sentences.begin(), describe_total(selection));
  return sentences;
}

std::string describe_rest(size_t all, size_t shown, const Terminal& terminal) {
  if (shown >= all) return "";
  const std::string text = fmt::format("  {} more; -n 0 shows all", format_count(all - shown));
  return terminal.dim(text) + "\n";
}

std::string render_heading(const Selection& selection, const Terminal& terminal) {
  const std::string command = spell_command(selection.profile.info.command, terminal.width);
  return (command.empty() ? "" : command + "\n") + wrap_bold(describe_total(selection), terminal) +
         render_filters(selection, terminal);
}

std::string render_function_table(const Selection& selection, const Listing& listing,
                                  const Terminal& terminal) {
  TextTable table{{{"self", 1}, {"self%"}, {"total", 2}, {"total%"}, {"calls", 3}}, "function"};
  const std::vector<CallGraph::Node> nodes = ordered_functions(selection, listing);
  for (const CallGraph::Node& node : first_of(nodes, listing.rows)) {
    if (listing.is_brief && node.self == 0) break;
    std::vector<std::string> cells = amount_cells(selection, {node.self, node.total});
    cells.push_back(node.calls ? format_count(*node.calls) : "");
    table.add_row(cells, label_of(selection.profile.stacks, node.function));
  }
  if (nodes.empty()) return "No samples.\n";
  return table.render(terminal) +
         (listing.is_brief ? "" : describe_rest(nodes.size(), listing.rows, terminal));
}

std::string render_functions(const Selection& selection, const Listing& listing,
                             const Terminal& terminal) {
  return render_heading(selection, terminal) + "\n" +
         render_function_table(selection, listing, terminal) + render_quality(selection, terminal);
}

std::string render_entries(const Overview& overview, SourceFiles& sources, const Listing& listing,
                           const Terminal& terminal) {
  const Selection& active = overview.active;
  double outside = active.total;
  for (const Overview::Entry& entry : overview.entries) outside -= entry.spent.total;
  std::string body = word_entries(overview, sources, listing.rows).table.render(terminal) +
                     describe_rest(overview.entries.size(), listing.rows, terminal);
  if (overview.entries.empty()) {
    body = wrap(
        "No entries: no framework was seen to call a function of yours, such as a view, a "
        "task or a test. --tree shows what called what.",
        terminal.width);
  } else if (outside > 1e-9 * active.total) {
    body += wrap(fmt::format("{} is in no entry.", spell_share(outside, active.total)),
                 terminal.width, "  ");
  }
  return render_heading(active, terminal) + "\n" + body + render_quality(active, terminal);
}

std::string render_groups(const Selection& selection, Grouping grouping, const Listing& listing,
                          const Terminal& terminal) {
  std::vector<Group> groups = group_by(selection, grouping);
  if (listing.by_total) std::ranges::stable_sort(groups, std::greater{}, &Group::total);
  const bool by_threads = !groups_code(grouping);
  const bool with_gil = std::ranges::any_of(
      groups, [](const Group& group) { return group.waiting_for_gil.value_or(0) > 0; });
  TextTable table{{{"self", 1}, {"self%"}, {"total", 2}, {"total%"}},
                  std::string(name_of(grouping))};
  if (by_threads)
    table.columns = {{"total", 1}, {"total%"}, {"on CPU", 2}, {"with GIL", 4}, {"GIL wait", 3}};
  for (const Group& group : first_of(groups, listing.rows)) {
    if (by_threads) {
      add_threads(table, selection, group, label_of(group, grouping), with_gil);
    } else {
      table.add_row(amount_cells(selection, {group.self, group.total}),
                    {.place = spell_path(group.name)});
    }
  }
  return render_heading(selection, terminal) + "\n" + table.render(terminal) +
         describe_rest(groups.size(), listing.rows, terminal) + render_quality(selection, terminal);
}

}  // namespace truestack
