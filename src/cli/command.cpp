#include "cli/command.h"

#include <unistd.h>

#include <cstdio>

#include "base/text.h"
#include "os/io/output_file.h"
#include "present/text/spelling.h"

namespace truestack {

void print_text(std::string_view text) {
  OutputFile output("-");
  output.write(text);
  output.flush();
}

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
  text += outcome.next_step;
  if (!is_quiet) std::fputs(text.c_str(), stderr);
  return outcome.status == 0 && outcome.has_failed ? kFailure : outcome.status;
}

}  // namespace truestack
