#include "present/text/lines_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "analysis/code/markers.h"
#include "analysis/code/opcode_names.h"
#include "analysis/totals/line_totals.h"
#include "base/text.h"
#include "base/text_fields.h"
#include "present/text/text_table.h"

namespace truestack {
namespace {

constexpr int64_t kContextLines = 2;

std::string printable_source(std::string_view line) {
  std::string text;
  for (const char c : line) c == '\t' ? text.append(4, ' ') : text += c;
  return printable(text);
}

class LinesWriter {
 public:
  LinesWriter(const Selection& selection, SourceFiles& sources, const Terminal& terminal)
      : selection_(selection),
        stacks_(selection.profile.stacks),
        sources_(sources),
        terminal_(terminal),
        opcodes_(selection.profile) {}

  std::string render(const CallGraph::Node& node, std::span<const LineTotal> lines) {
    std::string text = "\n" + fit_bold(label_of(stacks_, node.function)) + "\n";
    text += wrap(fmt::format("self {} ({}), total {} ({})",
                             spell_amount(selection_.measure, node.self), share(node.self),
                             spell_amount(selection_.measure, node.total), share(node.total)),
                 terminal_.width);
    TextTable table{{{"self", 1}, {"self%"}, {"total%"}, {"line"}}, "source"};
    while (!lines.empty()) {
      const StringId file = lines.front().file;
      const auto end = std::ranges::find_if(lines, [&](const auto& l) { return l.file != file; });
      const SourceFile* source = sources_.find(file);
      text += wrap(caveat(stacks_[node.function], file, source), terminal_.width);
      add_file(table, stacks_[node.function], source, {lines.begin(), end});
      lines = {end, lines.end()};
    }
    return text + table.render(terminal_);
  }

 private:
  std::string share(double weight) const { return spell_share(weight, selection_.total); }

  std::string fit_bold(const Label& label) const {
    const std::string name = cut_end(label.name, terminal_.width);
    return terminal_.bold(name) + fit(label, terminal_, terminal_.width).substr(name.size());
  }

  std::string caveat(const Function& function, StringId file, const SourceFile* source) const {
    const std::string& path = stacks_[file];
    if (source == nullptr) {
      const bool could_exist = path.ends_with(".py") || function.kind != FrameKind::Python;
      if (!could_exist) return "";
      return selection_.profile.info.has_source
                 ? "The recording has no source for this: it was left out, could not be read, or "
                   "had changed since the program began. --source-dir says where a copy is."
                 : "Source not found, or it doesn't fit the profile; --source-dir says where it "
                   "is.";
    }
    if (!source->is_newer) return "";
    return fmt::format("{} is newer than the recording: its lines may have moved.",
                       printable(base_name(path)));
  }

  void add_file(TextTable& table, const Function& function, const SourceFile* source,
                std::span<const LineTotal> lines) const {
    const bool is_own_file = lines.front().file == function.file;
    if (!is_own_file) table.add_row({}, {"in", spell_path(stacks_[lines.front().file])});
    const int64_t first = is_own_file ? std::max(function.line, 1) : 1;
    int64_t next = 0;  // the first line that is not shown yet
    for (size_t i = 0; i < lines.size(); ++i) {
      const LineTotal& line = lines[i];
      if (line.line < 1) {
        add_line(table, line, "?", "");
        continue;
      }
      const int64_t from = std::max({next, first, line.line - kContextLines});
      if (source != nullptr && next != 0 && from > next) table.add_row({"", "", "", "…"}, {});
      add_context(table, source, from, line.line);
      const auto code = source != nullptr ? source->line(line.line) : std::nullopt;
      add_line(table, line, std::to_string(line.line), code.value_or(""));
      // What follows the last line with a cost may be another function.
      next = int64_t{line.line} + 1;
      if (i + 1 == lines.size()) break;
      const int64_t until = std::min<int64_t>(next + kContextLines, lines[i + 1].line);
      add_context(table, source, next, until);
      next = until;
    }
  }

  static void add_context(TextTable& table, const SourceFile* source, int64_t from, int64_t until) {
    for (int64_t number = from; source != nullptr && number < until; ++number) {
      if (const auto code = source->line(number))
        table.add_row({"", "", "", std::to_string(number)}, {printable_source(*code)});
    }
  }

  std::vector<std::string> cells(double self, std::optional<double> total, std::string line) const {
    return {self == 0 ? "" : spell_number(selection_.measure, self), self == 0 ? "" : share(self),
            total ? share(*total) : "?", std::move(line)};
  }

  void add_line(TextTable& table, const LineTotal& line, std::string number,
                std::string_view code) const {
    table.add_row(cells(line.self, line.total, std::move(number)), {printable_source(code)});
    for (const auto& [id, cost] : line.instructions) {
      table.add_row(cells(cost.self, cost.total, ""), {underline(stacks_[id], code)});
    }
  }

  // Carets under the instruction's part of the line, as in a traceback, and its name where there
  // is room for it.
  std::string underline(const Frame& frame, std::string_view code) const {
    constexpr size_t kWidthOfNumbers = 33;
    std::string name = describe(frame);
    const auto from = static_cast<size_t>(frame.column);
    if (frame.column < 0 || from >= code.size()) return name;
    const bool ends_here = frame.end_line <= frame.line && frame.end_column > frame.column;
    const size_t size = ends_here ? static_cast<size_t>(frame.end_column) - from : code.size();
    const size_t indent = display_width(printable_source(code.substr(0, from)));
    const std::string carets(display_width(printable_source(code.substr(from, size))), '^');
    if (kWidthOfNumbers + indent + carets.size() + 1 + name.size() <= terminal_.width)
      return std::string(indent, ' ') + carets + " " + name;
    return name.size() < indent ? fmt::format("{:>{}} {}", name, indent - 1, carets) : name;
  }

  std::string describe(const Frame& frame) const {
    std::vector<std::string> parts;
    if (const auto name = opcodes_[frame.opcode]) {
      parts.emplace_back(*name);
    } else if (frame.opcode != kUnknown) {
      parts.push_back(fmt::format("opcode {}", frame.opcode));
    }
    if (frame.instruction != kUnknown) parts.push_back(fmt::format("at {}", frame.instruction));
    return join(parts, " ");
  }

  const Selection& selection_;
  const Stacks& stacks_;
  SourceFiles& sources_;
  const Terminal& terminal_;
  OpcodeNames opcodes_;
};

// CPU time without a stack has no line, and nor has compiled Python. Either would otherwise be
// missing without a word.
std::string render_lineless(const Selection& selection, const auto& has_no_line,
                            const Terminal& terminal) {
  constexpr double kSmallestShare = 0.01;
  const Stacks& stacks = selection.profile.stacks;
  TextTable table{{{"self", 1}, {"self%"}}, "without a line"};
  for (const CallGraph::Node& node : selection.functions) {
    if (node.self < kSmallestShare * selection.total) break;
    const Function& function = stacks[node.function];
    if (function.kind == FrameKind::Python ? !has_no_line(node)
                                           : meaning_of_marker(stacks, function).empty())
      continue;
    table.add_row(
        {spell_number(selection.measure, node.self), spell_share(node.self, selection.total)},
        label_of(stacks, node.function));
  }
  return table.rows.empty() ? "" : "\n" + table.render(terminal);
}

}  // namespace

std::string render_lines(const Selection& selection, SourceFiles& sources, const Listing& listing,
                         const Terminal& terminal) {
  const auto lines = line_totals(selection);
  std::vector<CallGraph::Node> nodes = ordered_functions(selection, listing);
  const auto has_no_line = [&](const CallGraph::Node& node) {
    const auto found = lines.find(node.function);
    return found == lines.end() || found->second.back().line == kUnknown;
  };
  std::string text =
      render_heading(selection, terminal) + render_lineless(selection, has_no_line, terminal);
  std::erase_if(nodes, has_no_line);
  LinesWriter writer(selection, sources, terminal);
  for (const CallGraph::Node& node : first_of(nodes, listing.rows))
    text += writer.render(node, lines.at(node.function));
  const std::string rest = describe_rest(nodes.size(), listing.rows, terminal);
  return rest.empty() ? text : text + "\n" + rest;
}

}  // namespace truestack
