#include <fmt/core.h>

#include "analysis/selection.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/formats.h"

namespace truestack {
namespace {

struct Arguments {
  std::string before;
  std::string after;
};

int diff(const Arguments& arguments) {
  OutputFile output("-");
  for (const std::string& path : {arguments.before, arguments.after}) {
    Profile profile;
    Tally tally;
    read_profile(path, profile, tally);
    const Selection selection(profile, tally, {});
    output.write(printable(fmt::format("{}: {} {}", path, selection.total, profile.info.unit)));
    output.write("\n");
  }
  output.flush();
  return 0;
}

}  // namespace

Command diff_command() {
  auto arguments = std::make_shared<Arguments>();
  return {
      .name = "diff",
      .summary = "Compare the totals of two profiles",
      .examples = "  truestack diff before.truestack after.truestack\n",
      .options = {{"BEFORE", "", "The earlier profile", &arguments->before, true},
                  {"AFTER", "", "The later profile", &arguments->after, true}},
      .run = [arguments] { return diff(*arguments); },
  };
}

}  // namespace truestack
