#include "cli/command.h"
#include "cli/formats.h"
#include "present/summary.h"

namespace truestack {
namespace {

struct Arguments {
  std::string input;
  std::string mode = "wall";
};

int report(const Arguments& arguments) {
  Profile profile;
  Summary summary(profile);
  ModeFilter filter(parse_mode(arguments.mode), {&summary});
  read_profile(arguments.input, profile, filter);
  for (const std::string& warning : profile.warnings) print_warning(warning);
  OutputFile output("-");
  output.write(summary.render(Terminal::of(STDOUT_FILENO), 20));
  output.flush();
  return 0;
}

}  // namespace

Command report_command() {
  auto arguments = std::make_shared<Arguments>();
  return {
      .name = "report",
      .summary = "Show where the time went",
      .examples = "  truestack report app.truestack\n",
      .options = {{"FILE", "", "The profile to read", &arguments->input, true},
                  {"--mode", "MODE", "Keep only samples in this state", &arguments->mode}},
      .run = [arguments] { return report(*arguments); },
  };
}

}  // namespace truestack
