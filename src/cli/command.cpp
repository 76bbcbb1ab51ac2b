#include "cli/command.h"

#include <cstdio>

#include "base/text.h"

namespace truestack {

Option keep_root_option(bool& keeps_root) {
  return {"--keep-root", "", "Under sudo, run the command as root and not as you", &keeps_root};
}

void print_error(std::string_view message) {
  std::fprintf(stderr, "truestack: %s\n", printable(message).c_str());
}

void print_warning(std::string_view message) { print_error("warning: " + std::string(message)); }

}  // namespace truestack
