#include "app/recording/sampling.h"
#include "engines/bpf/kernel_sampler.h"
#include "native/elf/debuginfod.h"
#include "os/process/access.h"

namespace truestack {
namespace {

// Returns the obstacle, if there is one.
std::optional<Notice> load_bpf(RecordOptions& options) {
  try {
    options.kernel = std::make_shared<KernelSampler>(options.period_ns, options.native);
    options.engine = Engine::Bpf;
    return std::nullopt;
  } catch (const Error& refusal) {
    return notice_of(refusal);
  }
}

void check_native_options(const RecordOptions& options) {
  if (!options.debuginfod) return;
  if (!options.native)
    throw Error("{} names native frames. {}.", setting("debuginfod"), give("native"));
  if (const auto obstacle = why_no_debuginfod())
    throw Error("{} can't be used: {}", setting("debuginfod"), *obstacle);
}

}  // namespace

std::optional<Notice> SamplingPlan::take_engine(const std::string& engine, const Tell& warn) {
  if (const auto obstacle = pid ? why_unreadable(*pid) : why_children_unreadable())
    throw Error(*obstacle);
  check_native_options(options);
  options.engine = Engine::Peek;
  if (engine == "peek") return {};
  if (engine != "auto" && engine != "bpf" && engine != "pause")
    throw Error("'{}' is not an engine. Choose auto, bpf, pause or peek.", engine);
  const auto no_bpf = engine == "pause" ? std::nullopt : load_bpf(options);
  if (options.engine == Engine::Bpf) return {};
  if (engine == "bpf")
    throw Error("the bpf engine can't be used. {} Or use {}.", *no_bpf, setting("engine", "pause"));

  if (const auto obstacle = why_unstoppable(pid)) {
    if (options.native) {
      throw Error("{} needs the pause or the bpf engine, but {} {}", setting("native"), *obstacle,
                  no_bpf.value_or(Notice("Try {}.", setting("engine", "bpf"))));
    }
    if (engine == "pause")
      throw Error("the pause engine can't be used: {} Or use {}.", *obstacle,
                  setting("engine", "peek"));
    warn({"using the peek engine, because {} {}", *obstacle, *no_bpf});
    return {};
  }
  options.engine = Engine::Pause;
  if (!no_bpf) return {};
  return Notice("The bpf engine, which costs less, was not used. {}", *no_bpf);
}

}  // namespace truestack
