#include "cli/command.h"

#include <unistd.h>

#include <cstdio>

#include "base/text.h"
#include "present/text/words.h"

namespace truestack {
namespace {

std::string as_option(const Remedy& remedy) {
  using enum Remedy::Action;
  const auto& [action, name, value] = remedy;
  const bool is_short = name == "output" || name == "format" || name == "duration";
  const std::string option = is_short ? "-" + name.substr(0, 1) : "--" + name;
  if (action == Choose) return "choose " + value + " with " + option;
  if (action == List) return name == "function" ? "'report -n 0'" : "'report --by " + name + "'";
  if (action == BeRoot) return "run truestack with sudo";
  const std::string given = value.empty() ? option : option + " " + value;
  if (action == Give) return "add " + given;
  return action == LeaveOut ? "leave out " + given : given;
}

}  // namespace

std::string worded(const Notice& notice) { return notice.worded(as_option); }

void print_error(const Notice& notice) {
  std::fprintf(stderr, "truestack: %s\n", printable(worded(notice)).c_str());
}

void print_warning(const Notice& notice) { print_error({"warning: {}", notice}); }

Listener printer() {
  return {print_warning, print_error, print_error, [] { return Terminal::of(STDERR_FILENO); }};
}

int conclude(const Outcome& outcome, bool is_quiet) {
  std::string text = outcome.summary;
  for (const Notice& note : outcome.notes) text += wrap(worded(note), printer().terminal().width);
  if (!outcome.path.empty() && outcome.path != "-")
    text += "Saved " + printable(outcome.path) + "\n";
  if (!is_quiet) std::fputs(text.c_str(), stderr);
  return outcome.status == 0 && outcome.has_failed ? kFailure : outcome.status;
}

}  // namespace truestack
