#include "present/text/graph_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/text_fields.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

constexpr size_t kPerfMargin = 12;
constexpr size_t kPerfStep = 11;
constexpr size_t kRowIndent = 26;  // two percentages and "[.] "
constexpr size_t kRoomForName = 28;

// A branch as perf draws it. One that has all the weight of the line above continues that line's
// chain; any other opens a new level.
struct Stroke {
  size_t level = 0;
  bool continues = false;
  bool has_later_sibling = false;
};

std::vector<Stroke> strokes_of(const std::vector<Branch>& tree, double root_total) {
  std::vector<Stroke> strokes(tree.size());
  std::vector<size_t> path;
  for (size_t i = 0; i < tree.size(); ++i) {
    if (path.size() >= tree[i].depth) strokes[path[tree[i].depth - 1]].has_later_sibling = true;
    path.resize(tree[i].depth - 1);
    path.push_back(i);
  }
  for (size_t i = 0; i < tree.size(); ++i) {
    path.resize(tree[i].depth - 1);
    const double above = path.empty() ? root_total : tree[path.back()].total;
    const bool is_first = i == 0 || tree[i - 1].depth < tree[i].depth;
    Stroke& stroke = strokes[i];
    stroke.continues = is_first && !stroke.has_later_sibling && tree[i].total >= above * (1 - 1e-9);
    stroke.level = (path.empty() ? 0 : strokes[path.back()].level) + (stroke.continues ? 0 : 1);
    path.push_back(i);
  }
  return strokes;
}

class GraphWriter {
 public:
  GraphWriter(const Selection& selection, const Terminal& terminal)
      : selection_(selection), stacks_(selection.profile.stacks), terminal_(terminal) {
    for (const CallGraph::Node& node : selection.functions) ++uses_[stacks_[node.function].name];
  }

  void write_comment(std::string_view sentence) { text_ += wrap(sentence, terminal_.width, "# "); }

  void write_titles(const std::vector<CallGraph::Node>& rows) {
    constexpr size_t kLongestAlignedName = 60;
    constexpr std::string_view kObject = "Shared Object";
    const size_t room = terminal_.width - kRowIndent;
    for (const CallGraph::Node& node : rows) {
      const size_t width = display_width(label_of(stacks_, node.function).name);
      if (width <= std::min(kLongestAlignedName, room / 2))
        name_width_ = std::max(name_width_, width);
    }
    const bool fits = name_width_ + 2 + kObject.size() <= room;
    text_ += fmt::format("#\n# Children      Self  {:<{}}{}\n", "Symbol",
                         fits ? name_width_ + 6 : 0, fits ? kObject : "");
    text_ += fmt::format("# ........  ........  {}{}\n#\n", std::string(name_width_ + 4, '.'),
                         fits ? "  " + std::string(kObject.size(), '.') : "");
  }

  void write_row(const CallGraph::Node& node) {
    const Function& function = stacks_[node.function];
    Label label = label_of(stacks_, node.function);
    if (function.kind != FrameKind::Python)
      label = {label.name, printable(base_name(stacks_[function.file]))};
    text_ += terminal_.bold(fmt::format("{:>10}{:>10}", percent(node.total), percent(node.self)));
    text_ += fmt::format("  [{}] {}\n", function.kind == FrameKind::Kernel ? 'k' : '.',
                         fit(label, terminal_, terminal_.width - kRowIndent, name_width_));
  }

  void write_tree(const std::vector<Branch>& tree, double root_total) {
    if (tree.empty()) return;
    const std::vector<Stroke> strokes = strokes_of(tree, root_total);
    const size_t levels = std::ranges::max(strokes, {}, &Stroke::level).level;
    // A terminal that perf's layout would overflow gets a tighter one, without spacer lines.
    const bool is_roomy = kPerfMargin + 3 + levels * kPerfStep + kRoomForName <= terminal_.width;
    const size_t step = is_roomy ? kPerfStep : 3;
    std::string margin(is_roomy ? kPerfMargin : 4, ' ');
    std::string bars;
    for (size_t i = 0; i < tree.size(); ++i) {
      const Stroke& stroke = strokes[i];
      if (stroke.continues && i == 0) {
        if (is_roomy) write_line(margin + "|", "", {});
        write_line(margin + "---", "", name_of(tree[i]));
        margin += "   ";
      } else if (stroke.continues) {
        bars.resize(stroke.level * step, ' ');
        write_line(margin + bars, "", name_of(tree[i]));
      } else {
        bars.resize((stroke.level - 1) * step, ' ');
        if (is_roomy) write_line(margin + bars + "|", "", {});
        bars += stroke.has_later_sibling ? '|' : ' ';
        write_line(margin + bars, "--" + percent(tree[i].total) + "--", name_of(tree[i]));
      }
    }
    text_ += '\n';
  }

  std::string take() { return std::move(text_); }

 private:
  std::string percent(double weight) const {
    return fmt::format("{:.2f}%", 100 * weight / selection_.total);
  }

  // Names such as `<module>` and `run` need their place to mean anything.
  Label name_of(const Branch& branch) const {
    const Function& function = stacks_[branch.function];
    Label label = label_of(stacks_, branch.function);
    if (uses_.contains(function.name) && uses_.at(function.name) > 1 && !label.place.empty())
      label.name += fmt::format(" ({})", base_name(label.place));
    return {label.name + (branch.is_cut ? " …" : "")};
  }

  void write_line(std::string drawing, const std::string& share, const Label& label) {
    constexpr size_t kLeastName = 16;
    const size_t room = terminal_.width - share.size();
    drawing = cut_start(drawing, room - kLeastName);
    text_ += terminal_.dim(drawing) + share + cut_end(label.name, room - display_width(drawing));
    text_ += '\n';
  }

  const Selection& selection_;
  const Stacks& stacks_;
  const Terminal& terminal_;
  std::map<StringId, size_t> uses_;
  size_t name_width_ = 2;
  std::string text_;
};

}  // namespace

std::string render_graph(const Selection& selection, const TreeOptions& options,
                         const Listing& listing, const Terminal& terminal) {
  const CallTrees trees(selection, options);
  std::vector<CallGraph::Node> rows = ordered_functions(selection, listing);
  std::erase_if(rows, [&](const CallGraph::Node& node) { return !trees.is_shown(node.total); });
  const size_t all = rows.size();
  rows.resize(std::min(all, listing.rows));

  GraphWriter writer(selection, terminal);
  for (const std::string& sentence : describe(selection)) writer.write_comment(sentence);
  writer.write_comment(fmt::format(
      "Trees: {} of each function{}, from {:g}% of the total.", name_of(options.direction),
      selection.graph() != nullptr ? " (one level: this profile has no stacks)" : "",
      100 * options.threshold));
  writer.write_titles(rows);
  for (const CallGraph::Node& node : rows) {
    writer.write_row(node);
    writer.write_tree(trees.tree_of(node.function), node.total);
  }
  if (all > rows.size())
    writer.write_comment(fmt::format("{} more; -n 0 shows all", all - rows.size()));
  return writer.take();
}

}  // namespace truestack
