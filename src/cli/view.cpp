#include <filesystem>

#include "app/files/destination.h"
#include "app/files/saving.h"
#include "cli/browser.h"
#include "cli/options.h"

namespace truestack {
namespace {

struct ViewArguments : Conversion {
  std::optional<std::string> output;
  bool opens = false;
  FilterOptions filter;
};

Destination choose_path(const ViewArguments& arguments) {
  if (!arguments.output) {
    const std::string stem = std::filesystem::path(arguments.inputs.front()).stem();
    return NewName{name_of_command({stem}), ".html"};
  }
  if (arguments.opens && arguments.output == "-")
    throw Error("a browser can't open standard output. Give -o a file, or leave out --open.");
  OutputOptions{.path = *arguments.output}.check_against(arguments.inputs);
  return *arguments.output;
}

int view(ViewArguments& arguments) {
  arguments.mode = arguments.filter.mode;
  arguments.with_tasks = true;
  arguments.with_heap = true;
  PageOptions& page = arguments.options.page;
  page.filter = arguments.filter.filter;
  page.range = arguments.filter.range();
  check_source_folders(page.source_folders);
  const Outcome outcome = convert_files(arguments, choose_output_format("html", ""),
                                        choose_path(arguments), print_warning);
  conclude(outcome);
  if (arguments.opens) open_in_browser(outcome.path);
  return 0;
}

}  // namespace

Command view_command() {
  auto arguments = std::make_shared<ViewArguments>();
  Command command{
      .name = "view",
      .summary = "Make one HTML page with a flame graph, a timeline and the source",
      .examples =
          "  truestack view app.truestack --open\n"
          "  truestack view worker-*.truestack -o workers.html --no-source\n"
          "  truestack view perf.data --from 2s --to 5s --source-dir ~/app\n",
      .options = {{"FILE", "", "The profiles to read, in any format; several merge",
                   &arguments->inputs, true},
                  {"-o,--output", "FILE", "Where to write (default: a new NAME.html)",
                   &arguments->output},
                  {"--open", "", "Open the page in a browser", &arguments->opens},
                  no_source_option(arguments->options),
                  {"--source-dir", "FOLDER", "Look here for source that the profile lacks",
                   &arguments->options.page.source_folders}},
      .run = [arguments] { return view(*arguments); },
  };
  add_filter_options(command, arguments->filter);
  return command;
}

}  // namespace truestack
