#include "cli/engine_choice.h"

#include <fmt/core.h>

#include "base/error.h"
#include "cli/command.h"
#include "os/access.h"

namespace truestack {

void choose_engine(const std::string& name, std::optional<pid_t> pid, RecordOptions& options) {
  options.engine = Engine::Peek;
  if (name == "peek") return;
  if (name == "bpf")
    throw Error("this release has no bpf engine. Use --engine pause or --engine peek.");
  if (name != "auto" && name != "pause")
    throw Error(fmt::format("'{}' is not an engine. Choose auto, pause or peek.", name));
  const auto obstacle = why_unstoppable(pid);
  if (!obstacle) {
    options.engine = Engine::Pause;
    return;
  }
  if (name == "pause")
    throw Error(fmt::format("the pause engine can't be used: {} Or use --engine peek.", *obstacle));
  print_warning("using the peek engine, because " + *obstacle);
}

}  // namespace truestack
