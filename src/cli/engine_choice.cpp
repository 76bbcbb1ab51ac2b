#include "cli/engine_choice.h"

#include <fmt/core.h>

#include "base/error.h"
#include "cli/command.h"
#include "engines/bpf/kernel_sampler.h"
#include "native/elf/debuginfod.h"
#include "os/process/access.h"

namespace truestack {
namespace {

// Returns the obstacle, if there is one.
std::optional<std::string> load_bpf(RecordOptions& options) {
  try {
    options.kernel = std::make_shared<KernelSampler>(options.period_ns, options.native);
    options.engine = Engine::Bpf;
    return std::nullopt;
  } catch (const Error& refusal) {
    return refusal.what();
  }
}

void check_native_options(const std::string& name, const RecordOptions& options) {
  if (options.native && name == "peek") {
    throw Error(
        "--native needs a thread's registers, which the peek engine can't get. Use --engine bpf or "
        "--engine pause.");
  }
  if (!options.debuginfod) return;
  if (!options.native) throw Error("--debuginfod names native frames. Add --native.");
  if (const auto obstacle = why_no_debuginfod())
    throw Error("--debuginfod can't be used: " + *obstacle);
}

}  // namespace

std::string choose_engine(const std::string& name, std::optional<pid_t> pid,
                          RecordOptions& options) {
  check_native_options(name, options);
  options.engine = Engine::Peek;
  if (name == "peek") return {};
  if (name != "auto" && name != "bpf" && name != "pause")
    throw Error(fmt::format("'{}' is not an engine. Choose auto, bpf, pause or peek.", name));
  const auto no_bpf = name == "pause" ? std::nullopt : load_bpf(options);
  if (options.engine == Engine::Bpf) return {};
  if (name == "bpf")
    throw Error(fmt::format("the bpf engine can't be used. {} Or use --engine pause.", *no_bpf));

  if (const auto obstacle = why_unstoppable(pid)) {
    if (options.native) {
      throw Error(fmt::format("--native needs the pause or the bpf engine, but {} {}", *obstacle,
                              no_bpf.value_or("Try --engine bpf.")));
    }
    if (name == "pause")
      throw Error(
          fmt::format("the pause engine can't be used: {} Or use --engine peek.", *obstacle));
    print_warning(fmt::format("using the peek engine, because {} {}", *obstacle, *no_bpf));
    return {};
  }
  options.engine = Engine::Pause;
  return no_bpf ? fmt::format("The bpf engine, which costs less, was not used. {}\n", *no_bpf) : "";
}

}  // namespace truestack
