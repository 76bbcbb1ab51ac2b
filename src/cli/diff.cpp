
#include <memory>

#include "app/files/destination.h"
#include "base/quantity.h"
#include "cli/options.h"
#include "os/io/output_file.h"
#include "present/json/diff_json.h"
#include "present/json/json_values.h"
#include "present/page/page.h"
#include "present/text/diff_markdown.h"
#include "present/text/diff_text.h"
#include "present/text/spelling.h"

namespace truestack {
namespace {

struct DiffArguments {
  std::array<std::string, 2> inputs;
  bool shares = false;
  bool markdown = false;
  std::optional<std::string> format;
  std::optional<std::string> total_limit;
  std::optional<std::string> function_limit;
  std::optional<std::string> function_floor;
  FilterOptions filter;
  OutputOptions output;
};

Gate parse_limits(const DiffArguments& arguments) {
  if (arguments.function_limit.has_value() != arguments.function_floor.has_value()) {
    throw Error(
        "--fail-function-above and --function-floor go together, because the smallest functions "
        "grow by large percentages. For example: --fail-function-above 10% --function-floor 50ms");
  }
  Gate gate;
  if (arguments.total_limit) gate.total = parse_percentage("--fail-above", *arguments.total_limit);
  if (arguments.function_limit)
    gate.function = parse_percentage("--fail-function-above", *arguments.function_limit);
  return gate;
}

double parse_floor(const std::string& text, const Measure& measure) {
  if (measure.unit.is_percent()) return 100 * parse_percentage("--function-floor", text);
  const auto number = parse_number(text);
  if (number && (*number == 0 || measure.unit.is_samples() || !measure.nanoseconds()))
    return *number;
  if (measure.unit.is_bytes()) return static_cast<double>(parse_size(text));
  if (number || !measure.nanoseconds()) {
    throw Error("these profiles compare as {}, so --function-floor takes {}, not '{}'.",
                measure.nanoseconds() ? "time" : measure.unit.name(),
                measure.nanoseconds() ? "a duration such as 50ms" : "a number such as 1000", text);
  }
  return static_cast<double>(parse_duration(text)) / *measure.nanoseconds();
}

bool wants_page(const DiffArguments& arguments) {
  const bool has_form = arguments.markdown || arguments.output.json;
  const std::string& path = arguments.output.path;
  if (!arguments.format) return !has_form && (path.ends_with(".html") || path.ends_with(".htm"));
  if (arguments.format != "html" || has_form)
    throw Error("diff writes text, --json, --markdown or -f html. Choose one of them.");
  return true;
}

int diff(const DiffArguments& arguments) {
  const bool is_page = wants_page(arguments);
  Gate gate = parse_limits(arguments);
  const Listing listing = arguments.output.listing({});
  if (arguments.markdown && arguments.output.json)
    throw Error("--markdown and --json are two forms of the output. Choose one.");
  if (arguments.inputs[0] == "-" && arguments.inputs[1] == "-")
    throw Error("only one of the two profiles can come from standard input.");
  arguments.output.check_against(arguments.inputs);
  OutputFile output(arguments.output.path);
  const LoadedProfile before({arguments.inputs[0]}, arguments.filter, false, print_warning);
  const LoadedProfile after({arguments.inputs[1]}, arguments.filter, false, print_warning);
  std::ranges::for_each(
      check_patterns(arguments.filter.filter.stacks,
                     {&before.selection().profile.stacks, &after.selection().profile.stacks}),
      print_warning);

  const Comparison comparison = compare(before.selection(), after.selection(), arguments.shares);
  if (arguments.function_floor)
    gate.function_floor = parse_floor(*arguments.function_floor, comparison.measure);
  const GateResult result = check_gate(comparison, gate);
  for (const std::string& warning : comparison.warnings) print_warning(warning);

  const std::vector<std::string> verdicts = describe_gate(comparison, gate, result);
  std::string text;
  if (is_page) {
    write_comparison_page(comparison, arguments.inputs, arguments.filter.filter, verdicts, output);
  } else if (arguments.output.json) {
    text = json_object([&](JsonWriter& json) { write_comparison(json, comparison, gate, result); });
    text += '\n';
  } else if (arguments.markdown) {
    text = render_comparison_as_markdown(comparison, gate, result, listing);
  } else {
    const Terminal terminal = arguments.output.terminal();
    text = render_comparison(comparison, arguments.inputs, listing, terminal);
    if (gate.is_set()) text += '\n';
    for (const std::string& sentence : verdicts) text += wrap(sentence, terminal.width);
  }
  output.write(text);
  publish(output, print_warning);
  // A CI log must say why the job failed, wherever the report went.
  if (result.failed() &&
      (is_page || arguments.output.json || arguments.markdown || arguments.output.path != "-"))
    std::ranges::for_each(verdicts, print_error);
  return result.failed() ? kGateFailed : 0;
}

}  // namespace

Command diff_command() {
  auto arguments = std::make_shared<DiffArguments>();
  Command command{
      .name = "diff",
      .summary = "Show what grew and what shrank between two profiles",
      .examples =
          "  truestack diff before.truestack after.truestack\n"
          "  truestack diff before.truestack after.truestack -o diff.html\n"
          "  truestack diff base.truestack new.truestack --mode cpu --fail-above 5%\n"
          "  truestack diff base.truestack new.truestack --fail-function-above 20% "
          "--function-floor 50ms\n",
      .options = {{"BEFORE", "", "The earlier profile, in any format", &arguments->inputs.front(),
                   true},
                  {"AFTER", "", "The later profile", &arguments->inputs.back(), true},
                  {"--fail-above", "PERCENT",
                   "Exit with 1 if the total grew by more, and beyond sampling noise",
                   &arguments->total_limit},
                  {"--fail-function-above", "PERCENT", "The same for each function's self",
                   &arguments->function_limit},
                  {"--function-floor", "AMOUNT",
                   "A function that grew by less passes: 50ms, 5MB, or a number of samples",
                   &arguments->function_floor},
                  {"--shares", "", "Compare shares of each total, for runs of different length",
                   &arguments->shares},
                  {"--markdown", "", "Print Markdown, for a pull request", &arguments->markdown},
                  {"-f,--format", "html", "A red and blue flame graph, as with -o FILE.html",
                   &arguments->format}},
      .run = [arguments] { return diff(*arguments); },
  };
  add_filter_options(command, arguments->filter);
  arguments->output.add_to(command.options);
  return command;
}

}  // namespace truestack
