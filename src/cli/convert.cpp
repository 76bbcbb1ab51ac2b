#include "cli/command.h"
#include "cli/formats.h"

namespace truestack {
namespace {

struct Arguments {
  std::string input;
  std::string output = "-";
  std::string format;
  std::string mode = "wall";
};

int convert(const Arguments& arguments) {
  const Format& format = choose_output_format(arguments.format, arguments.output);
  OutputFile output(arguments.output);
  Profile profile;
  const auto writer = format.make_writer(profile, output);
  ModeFilter filter(parse_mode(arguments.mode), {writer.get()});
  read_profile(arguments.input, profile, filter);
  filter.finish();
  output.publish();
  for (const std::string& warning : profile.warnings) print_warning(warning);
  return 0;
}

}  // namespace

Command convert_command() {
  auto arguments = std::make_shared<Arguments>();
  return {
      .name = "convert",
      .summary = "Write a profile in another format",
      .examples = "  truestack convert app.truestack -f collapsed\n",
      .options = {{"FILE", "", "The profile to read", &arguments->input, true},
                  {"-o,--output", "FILE", "Where to write (default: standard output)",
                   &arguments->output},
                  {"-f,--format", "FORMAT", "The format, where the extension doesn't tell",
                   &arguments->format},
                  {"--mode", "MODE", "Keep only samples in this state", &arguments->mode}},
      .run = [arguments] { return convert(*arguments); },
  };
}

}  // namespace truestack
