#include <cstdio>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "cli/browser.h"
#include "cli/destination.h"
#include "cli/page_options.h"
#include "cli/selection_options.h"
#include "present/text/words.h"

namespace truestack {
namespace {

struct ViewArguments {
  std::vector<std::string> inputs;
  std::optional<std::string> output;
  bool opens = false;
  PageOptions page;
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

PageOptions choose_page(const ViewArguments& arguments) {
  PageOptions page = arguments.page;
  page.title = join(arguments.inputs, " ");
  page.filter = arguments.filter.filter;
  page.range = arguments.filter.range();
  check_source_folders(page.source_folders);
  return page;
}

int view(const ViewArguments& arguments) {
  const Mode mode = parse_mode(arguments.filter.mode);
  std::string note;
  const PageOptions page = noting_source(choose_page(arguments), note);
  OutputFile output(choose_path(arguments));
  Profile profile;
  const auto writer = make_page_writer(profile, output, page);
  read_profiles(arguments.inputs, profile, *writer, mode, Timing::Exact, true);
  const Tally no_samples;
  const Selection names(profile, no_samples, {}, {});
  check_patterns(page.filter.stacks, {&names});
  writer->finish();
  publish(output);
  for (const std::string& warning : profile.warnings) print_warning(warning);
  std::fputs(note.c_str(), stderr);
  if (output.path() != "-") std::fprintf(stderr, "Saved %s\n", printable(output.path()).c_str());
  if (arguments.opens) open_in_browser(output.path());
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
                  no_source_option(arguments->page),
                  {"--source-dir", "FOLDER", "Look here for source that the profile lacks",
                   &arguments->page.source_folders}},
      .run = [arguments] { return view(*arguments); },
  };
  arguments->filter.add_to(command.options);
  return command;
}

}  // namespace truestack
