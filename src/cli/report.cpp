#include "cli/command.h"
#include "cli/formats.h"
#include "present/report_json.h"
#include "present/summary.h"

namespace truestack {
namespace {

struct Arguments {
  std::string input;
  std::string mode = "wall";
  bool json = false;
};

int report(const Arguments& arguments) {
  Profile profile;
  Tally tally;
  read_profile(arguments.input, profile, tally);
  const Selection selection(profile, tally, {parse_mode(arguments.mode)});
  for (const std::string& warning : profile.warnings) print_warning(warning);
  OutputFile output("-");
  if (arguments.json) {
    std::string text;
    JsonWriter json(text);
    write_report(json.begin_object(), selection);
    json.end_object();
    output.write(text + "\n");
  } else {
    Summary summary(profile);
    for (const Tally::Row& row : selection.rows) summary.add_sample(row.as_sample());
    for (const MemoryReading& reading : tally.memory().readings()) summary.add_memory(reading);
    output.write(summary.render(Terminal::of(STDOUT_FILENO), 20));
  }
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
                  {"--mode", "MODE", "Keep only samples in this state", &arguments->mode},
                  {"--json", "", "Print JSON", &arguments->json}},
      .run = [arguments] { return report(*arguments); },
  };
}

}  // namespace truestack
