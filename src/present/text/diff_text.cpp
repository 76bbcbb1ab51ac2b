#include "present/text/diff_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/quantity.h"
#include "base/text.h"

namespace truestack {
namespace {

std::string spell_growth(const Change& change) {
  if (change.after == 0 && change.before != 0) return "gone";
  const auto growth = change.growth();
  if (!growth) return change.after == 0 ? "0%" : "new";
  // Exact counts may differ by very little.
  if (*growth != 0 && std::abs(*growth) < 0.001) return fmt::format("{:+.2g}%", 100 * *growth);
  return fmt::format("{:+.1f}%", 100 * *growth);
}

Label label_of(const Comparison& comparison, const FunctionChange& row) {
  const auto [stacks, id] = comparison.latest(row.match);
  Label label = label_of(stacks, id);
  if (const size_t count = std::max(row.match[0].size(), row.match[1].size()); count > 1) {
    label = {fmt::format("{} ({} of that name)", label.name, count),
             spell_path(stacks[stacks[id].file])};
  }
  return label;
}

std::string render_sides(const Comparison& comparison, const std::array<std::string, 2>& names,
                         const Terminal& terminal) {
  TextTable table{{{""}, {"total"}, {"samples", 1}}, "profile"};
  for (size_t i = 0; i < 2; ++i) {
    const Selection& side = *comparison.sides.at(i);
    table.add_row(
        {i == 0 ? "before" : "after", spell_amount(side.measure, side.total),
         side.observations && !side.measure.is_bare_count() ? format_count(*side.observations)
                                                            : ""},
        {.place = printable(names.at(i))});
  }
  return table.render(terminal);
}

const Change& listed_change(const FunctionChange& row, const Listing& listing) {
  return listing.by_total ? row.total : row.self;
}

ChangeTable empty_table(std::string title, std::string label_title, size_t all) {
  const std::vector<TextTable::Column> columns{{"change"},    {"noise", 3}, {"%"},
                                               {"before", 1}, {"after", 1}, {"calls", 2}};
  return {{columns, std::move(label_title)}, std::move(title), all};
}

std::vector<std::string> cells_of(const Measure& measure, const Change& change,
                                  const std::array<std::optional<uint64_t>, 2>& calls) {
  const uint64_t before = calls[0].value_or(0);
  const uint64_t after = calls[1].value_or(0);
  return {(change.difference() > 0 ? "+" : "") + spell_number(measure, change.difference()),
          change.noise ? "±" + spell_number(measure, *change.noise) : "",
          spell_growth(change),
          spell_number(measure, change.before),
          spell_number(measure, change.after),
          before != after ? format_count(before) + " → " + format_count(after) : ""};
}

ChangeTable tabulate_functions(const Comparison& comparison, Verdict verdict,
                               const Listing& listing) {
  std::vector<const FunctionChange*> rows;
  for (const FunctionChange& row : comparison.functions) {
    if (listed_change(row, listing).verdict == verdict) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater{}, [&](const FunctionChange* row) {
    return std::abs(listed_change(*row, listing).difference());
  });
  ChangeTable table =
      empty_table(fmt::format("{} ({})", verdict == Verdict::Grew ? "Grew" : "Shrank",
                              listing.by_total ? "total" : "self"),
                  "function", rows.size());
  for (const FunctionChange* row : first_of(rows, listing.rows)) {
    table.add_row(cells_of(comparison.measure, listed_change(*row, listing), row->calls),
                  label_of(comparison, *row));
  }
  return table;
}

// An edge into C has no opcodes of its own, and so grows only in calls.
ChangeTable tabulate_edges(const Comparison& comparison, const Listing& listing) {
  ChangeTable table = empty_table("Edges that grew (total)", "caller → callee", 0);
  for (const CallChange& edge : comparison.edges) {
    const bool has_more_calls = edge.total.verdict == Verdict::Same &&
                                edge.calls[1].value_or(0) > edge.calls[0].value_or(0);
    if (edge.total.verdict != Verdict::Grew && !has_more_calls) continue;
    if (++table.all > listing.rows) continue;
    Label label = label_of(comparison, comparison.functions[edge.caller]);
    label.name += " → " + label_of(comparison, comparison.functions[edge.callee]).name;
    table.add_row(cells_of(comparison.measure, edge.total, edge.calls), std::move(label));
  }
  return table;
}

}  // namespace

std::string describe_total(const Comparison& comparison) {
  if (comparison.measure.unit.is_percent())
    return "Comparing each function's share of its profile.";
  if (comparison.is_incomplete())
    return "A profile is incomplete, so whether the total changed is not known.";
  const Change& total = comparison.total;
  const std::string size = spell_amount(comparison.measure, std::abs(total.difference()));
  const std::string noise = spell_amount(comparison.measure, total.noise.value_or(0));
  const std::string growth = total.before > 0 ? spell_growth(total) : "from nothing";
  switch (total.verdict) {
    case Verdict::Same:
      return "The total is the same.";
    case Verdict::Noise:
      return fmt::format("The total differs by {} ({}), which is within sampling noise (±{}).",
                         size, growth, noise);
    case Verdict::TooFew:
      if (total.unseen > 0) return "Too many samples were lost to tell whether the total changed.";
      return "Too few samples to tell whether the total changed. Record for longer, or at a higher "
             "rate.";
    default:
      return fmt::format("The total {} by {} ({}){}.", name_of(total.verdict), size, growth,
                         total.noise ? fmt::format(", beyond sampling noise (±{})", noise) : "");
  }
}

std::vector<ChangeTable> tabulate_changes(const Comparison& comparison, const Listing& listing) {
  std::vector tables{tabulate_functions(comparison, Verdict::Grew, listing),
                     tabulate_edges(comparison, listing),
                     tabulate_functions(comparison, Verdict::Shrank, listing)};
  std::erase_if(tables, [](const ChangeTable& table) { return table.rows.empty(); });
  return tables;
}

std::string describe_others(const Comparison& comparison, const Listing& listing,
                            bool any_changed) {
  const auto count = [&](Verdict verdict) {
    return static_cast<uint64_t>(std::ranges::count_if(comparison.functions, [&](const auto& row) {
      return listed_change(row, listing).verdict == verdict;
    }));
  };
  std::vector<std::string> sentences;
  if (!any_changed) {
    sentences.emplace_back(comparison.evidence == Evidence::Sampled
                               ? "No function changed beyond sampling noise."
                               : "No function changed.");
  }
  if (const uint64_t noise = count(Verdict::Noise))
    sentences.push_back(format_count(noise, "function is", "functions are") + " within noise.");
  if (const uint64_t few = count(Verdict::TooFew)) {
    sentences.push_back(format_count(few, "function has", "functions have") +
                        " too few samples to tell.");
  }
  if (comparison.evidence == Evidence::Measured && any_changed)
    sentences.emplace_back(
        "These profiles don't say how noisy they are: any of this may be chance.");
  if (comparison.sides[0]->is_estimate || comparison.sides[1]->is_estimate)
    sentences.emplace_back("An estimate: the filters need stacks, which had to be guessed.");
  return join(sentences, " ");
}

std::string render_comparison(const Comparison& comparison, const std::array<std::string, 2>& names,
                              const Listing& listing, const Terminal& terminal) {
  std::string changes;
  for (const ChangeTable& table : tabulate_changes(comparison, listing)) {
    changes += "\n" + terminal.bold(table.title) + "\n" + table.render(terminal) +
               describe_rest(table.all, listing.rows, terminal);
  }
  const std::string others =
      wrap(describe_others(comparison, listing, !changes.empty()), terminal.width);
  return render_sides(comparison, names, terminal) + "\n" +
         wrap(describe_total(comparison), terminal.width) + changes +
         (others.empty() ? "" : "\n" + others);
}

std::vector<std::string> describe_gate(const Comparison& comparison, const Gate& gate,
                                       const GateResult& result,
                                       std::string (*quote)(std::string_view)) {
  std::vector<std::string> sentences;
  for (size_t side = 0; result.is_incomplete && side < 2; ++side) {
    for (const std::string& omission : comparison.omissions(side)) {
      sentences.push_back(fmt::format("Gate failed: the {} profile is incomplete: {}",
                                      side == 0 ? "earlier" : "later", quote(omission)));
    }
  }
  if (result.total_failed) {
    sentences.push_back(fmt::format("Gate failed: the total ({}) is above the limit of {:g}%.",
                                    spell_growth(comparison.total), 100 * *gate.total));
  }
  for (const FunctionChange* row : result.failed_functions) {
    sentences.push_back(fmt::format("Gate failed: {} grew by {} ({}), above the limit of {:g}%.",
                                    quote(label_of(comparison, *row).name),
                                    quote(spell_amount(comparison.measure, row->self.difference())),
                                    spell_growth(row->self), 100 * *gate.function));
  }
  if (result.failed() || !gate.is_set()) return sentences;
  if (result.total_undecided) {
    return {fmt::format(
        "Gate passed: the total ({}) is above the limit of {:g}%, but there are too few samples to "
        "tell that from noise.",
        spell_growth(comparison.total), 100 * *gate.total)};
  }
  return {"Gate passed."};
}

}  // namespace truestack
