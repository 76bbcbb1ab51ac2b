#include <algorithm>
#include <array>
#include <memory>

#include "app/files/destination.h"
#include "cli/options.h"
#include "os/io/output_file.h"
#include "present/json/json_values.h"
#include "present/json/report_json.h"
#include "present/text/graph_text.h"
#include "present/text/lines_text.h"
#include "present/text/summary.h"
#include "present/text/tree_text.h"

namespace truestack {
namespace {

struct ReportArguments {
  std::vector<std::string> inputs;
  std::string by = "function";
  bool tree = false;
  bool graph = false;
  bool callers = false;
  bool callees = false;
  std::optional<std::string> threshold;
  std::optional<std::string> depth;
  bool lines = false;
  std::vector<std::string> source_folders;
  FilterOptions filter;
  OutputOptions output;
};

// What to show, checked before any file is read.
struct View {
  Grouping grouping = Grouping::Function;
  std::optional<TreeOptions> graph;
  std::optional<std::vector<std::string>> lines;  // the folders to look for source in
  std::optional<TreeLimits> tree;
  Listing listing;
};

std::optional<TreeLimits> choose_tree(const ReportArguments& arguments) {
  if (!arguments.tree) return std::nullopt;
  TreeLimits limits;
  if (arguments.threshold) limits.threshold = parse_percentage("--threshold", *arguments.threshold);
  if (arguments.depth) limits.depth = parse_limit("--depth", *arguments.depth);
  if (arguments.output.rows) limits.rows = parse_limit("--limit", *arguments.output.rows);
  if (limits.rows == SIZE_MAX && !limits.threshold) limits.threshold = 0;
  return limits;
}

std::optional<TreeOptions> choose_graph(const ReportArguments& arguments) {
  if (arguments.callers && arguments.callees) throw Error("choose --callers or --callees.");
  if (!arguments.graph && !arguments.callers && !arguments.callees) {
    if ((arguments.threshold || arguments.depth) && !arguments.tree)
      throw Error("--threshold and --depth shape a tree of calls. Add --graph or --tree.");
    return std::nullopt;
  }
  TreeOptions options{.direction = arguments.callers ? Direction::Callers : Direction::Callees};
  if (arguments.threshold)
    options.threshold = parse_percentage("--threshold", *arguments.threshold);
  if (arguments.depth) options.depth = parse_limit("--depth", *arguments.depth);
  return options;
}

View choose_view(const ReportArguments& arguments) {
  View view{parse_grouping(arguments.by), choose_graph(arguments)};
  if (arguments.lines) view.lines.emplace(arguments.source_folders);
  if (!arguments.lines && !arguments.source_folders.empty())
    throw Error("--source-dir says where the source is. Add --lines.");
  check_source_folders(arguments.source_folders);
  view.tree = choose_tree(arguments);
  const std::array chosen{view.grouping != Grouping::Function, view.graph.has_value(),
                          view.lines.has_value(), view.tree.has_value()};
  if (!arguments.output.json && std::ranges::count(chosen, true) > 1)
    throw Error(
        "text shows one of --tree, --graph, --lines and --by at a time. Choose one, or add "
        "--json.");

  Listing defaults;
  if (view.graph) defaults = {.rows = SIZE_MAX, .by_total = true};
  if (view.lines) defaults.rows = 10;
  view.listing = arguments.output.listing(defaults);
  return view;
}

void write_view(JsonWriter& json, const Selection& selection, const View& view) {
  write_report(json, selection);
  if (view.grouping != Grouping::Function) write_groups(json, selection, view.grouping);
  if (view.graph) write_graph(json, selection, *view.graph);
  if (view.tree) write_tree(json, selection, *view.tree);
  if (view.lines) {
    SourceFiles sources(selection.profile, *view.lines);
    write_lines(json, selection, sources);
  }
}

std::string as_text(const Selection& selection, const View& view,
                    const ReportArguments& arguments) {
  const Terminal terminal = arguments.output.terminal();
  if (view.graph) return render_graph(selection, *view.graph, view.listing, terminal);
  if (view.grouping != Grouping::Function && view.grouping != Grouping::Entry)
    return render_groups(selection, view.grouping, view.listing, terminal);
  const Overview overview(selection);
  SourceFiles sources(selection.profile, arguments.source_folders);
  if (view.lines) return render_lines(overview.active, sources, view.listing, terminal);
  if (view.tree) return render_tree(overview, *view.tree, sources, terminal);
  if (view.grouping == Grouping::Entry)
    return render_entries(overview, sources, view.listing, terminal);
  // An order is only asked of the table of functions.
  if (arguments.output.sort) return render_functions(overview.active, view.listing, terminal);
  std::vector<std::string> again = arguments.inputs;
  std::ranges::copy(as_arguments(arguments.filter), std::back_inserter(again));
  if (std::ranges::count(arguments.inputs, "-") > 0) again.clear();
  const auto rows = arguments.output.rows ? std::optional(view.listing.rows) : std::nullopt;
  return render_report(overview, sources, rows, again, terminal);
}

int report(const ReportArguments& arguments) {
  const View view = choose_view(arguments);
  arguments.output.check_against(arguments.inputs);
  OutputFile output(arguments.output.path);
  FilterOptions filter = arguments.filter;
  // Scripts get the names that Python has, and importlib is a package like any other.
  filter.filter.stacks.folds_imports = !arguments.output.json && !groups_code(view.grouping);
  const bool is_first_screen = view.grouping == Grouping::Function && !view.graph && !view.lines &&
                               !view.tree && !arguments.output.sort;
  filter.with_memory_use = is_first_screen || arguments.output.json;
  const LoadedProfile loaded(arguments.inputs, filter, needs_stacks(view.grouping) || view.tree,
                             print_warning);
  const Selection& selection = loaded.selection();
  std::ranges::for_each(check_patterns(arguments.filter.filter.stacks, {&selection.profile.stacks}),
                        print_warning);
  if (arguments.output.json) {
    output.write(json_object([&](JsonWriter& json) { write_view(json, selection, view); }));
    output.write("\n");
  } else {
    output.write(as_text(selection, view, arguments));
  }
  publish(output, print_warning);
  return 0;
}

}  // namespace

Command report_command() {
  auto arguments = std::make_shared<ReportArguments>();
  Command command{
      .name = "report",
      .summary = "Show where the time or the memory went",
      .examples =
          "  truestack report app.truestack\n"
          "  truestack report app.truestack --tree\n"
          "  truestack report app.truestack --mode cpu --fold-libraries --lines\n"
          "  truestack report perf.data --graph --callers --focus malloc\n"
          "  truestack report worker-*.truestack --by package --from 2s\n",
      .options =
          {{"FILE", "", "The profiles to read, in any format; several merge", &arguments->inputs,
            true},
           {"--by", "GROUP", "Sum by function, entry, thread, process, file, package or library",
            &arguments->by},
           {"--tree", "", "Show one tree of your functions, with libraries folded",
            &arguments->tree},
           {"--graph", "", "Show the Children/Self call graph", &arguments->graph},
           {"--callees", "", "The graph, with what each function calls (default)",
            &arguments->callees},
           {"--callers", "", "The graph, with what calls each function", &arguments->callers},
           {"--threshold", "PERCENT", "Leave less than this out of the graph (0.5%) or tree",
            &arguments->threshold},
           {"--depth", "CALLS", "How far to follow the graph (127) or tree; 0 is all",
            &arguments->depth},
           {"--lines", "", "Show source lines, and instructions if recorded", &arguments->lines},
           {"--source-dir", "FOLDER", "Look here for source that the profile lacks",
            &arguments->source_folders}},
      .run = [arguments] { return report(*arguments); },
  };
  add_filter_options(command, arguments->filter);
  arguments->output.add_to(command.options);
  return command;
}

}  // namespace truestack
