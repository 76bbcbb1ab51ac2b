#include "present/text/tree_text.h"

#include <fmt/core.h>

#include "base/text.h"
#include "present/findings/first_screen.h"
#include "present/text/report_text.h"

namespace truestack {
namespace {

// The lines that lead to each row.
std::vector<std::string> draw_branches(const std::vector<TreeRow>& rows) {
  constexpr uint32_t kMostLevels = 16;
  std::vector<std::string> drawings(rows.size());
  std::vector<bool> goes_on;  // by depth: whether a later row hangs on that line
  for (size_t i = rows.size(); i-- > 0;) {
    const uint32_t depth = rows[i].depth;
    goes_on.resize(depth + 1);
    const uint32_t first = depth > kMostLevels ? depth - kMostLevels + 1 : 1;
    if (first > 1) drawings[i] = fmt::format("{} ", depth);
    for (uint32_t level = first; level < depth; ++level)
      drawings[i] += goes_on[level] ? "│ " : "  ";
    if (depth > 0) drawings[i] += goes_on[depth] ? "├ " : "└ ";
    goes_on[depth] = true;
  }
  return drawings;
}

Label label_of_row(const Overview& overview, const TreeRow& row) {
  const Stacks& stacks = overview.places.stacks();
  Label label = label_of(stacks, row.function);
  const Function& function = stacks[row.function];
  if (row.kind == TreeRow::Kind::Rest) return {"(smaller ones)"};
  if (row.kind == TreeRow::Kind::Package)
    return {fmt::format("[{}]", printable(overview.places.own().origin(function).package))};
  if (row.kind == TreeRow::Kind::Line) label.name = "(itself)";
  if (row.site != FrameId::None) return {label.name, spell_line(stacks, row.site)};
  if (row.kind == TreeRow::Kind::Call) return {label.name};
  if (overview.places.own().is_own(row.function)) label.short_place = last_of_path(label.place);
  return label;
}

}  // namespace

std::string render_tree(const Overview& overview, const TreeLimits& limits, SourceFiles& sources,
                        const Terminal& terminal) {
  const Selection& active = overview.active;
  const FoldedTree tree = folded_tree(overview, limits);
  const std::vector<std::string> drawings = draw_branches(tree.rows);
  TextTable table{{{"share"}, {title_of_amounts(active.measure)}, {"waiting", 1}}, "function"};
  std::string previous_code;
  for (size_t i = 0; i < tree.rows.size(); ++i) {
    const TreeRow& row = tree.rows[i];
    Label label = label_of_row(overview, row);
    std::string code = source_of(sources, active.profile.stacks, row.site);
    if (std::exchange(previous_code, code) == code || code == label.name) code.clear();
    label.name.insert(0, drawings[i]);
    // The rows below it say where.
    const bool is_leaf = i + 1 == tree.rows.size() || tree.rows[i + 1].depth <= row.depth;
    table
        .add_row({spell_share(row.spent.total, active.total),
                  spell_number(active.measure, row.spent.total),
                  is_leaf ? spell_waiting(active.measure, row.spent) : ""},
                 std::move(label))
        .code = std::move(code);
  }
  if (tree.rows.empty() && active.total == 0)
    return render_heading(active, terminal) + "\nNo samples.\n";
  const std::string note =
      fmt::format("Rows under {:g}% are left out; --threshold changes that.", 100 * tree.threshold);
  return render_heading(active, terminal) + "\n" + table.render(terminal) +
         (tree.threshold > 0 ? wrap(note, terminal.width, "  ") : "");
}

}  // namespace truestack
