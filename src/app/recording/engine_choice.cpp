#include <fmt/core.h>

#include "app/agent_folder.h"
#include "app/recording/host.h"
#include "app/recording/invitation.h"
#include "app/recording/sampling.h"
#include "engines/bpf/kernel_sampler.h"
#include "engines/bpf/support.h"
#include "engines/timer/hub.h"
#include "engines/timer/support.h"
#include "native/elf/debuginfod.h"
#include "os/process/access.h"
#include "os/process/tracer.h"

namespace truestack {
namespace {

void check_native_options(const RecordOptions& options) {
  if (!options.debuginfod) return;
  if (!options.native)
    throw Error("{} names native frames. {}.", setting("debuginfod"), give("native"));
  if (const auto obstacle = why_no_debuginfod())
    throw Error("{} can't be used: {}", setting("debuginfod"), *obstacle);
}

[[noreturn]] void refuse_engine(const std::string& engine, const Notice& obstacle) {
  throw Error("the {} engine can't be used: {} {} for the best one that can.", engine, obstacle,
              leave_out("engine"));
}

// What the profile will lack although no time is lost.
void warn_of_blanks(const RecordOptions& options, pid_t pid, const Tell& warn) {
  const bool is_bpf = options.engine == Engine::Bpf;
  if (const auto cause = why_calls_hidden(pid)) {
    warn({"{} show 'other' for what they wait for, even the GIL{}: {}",
          is_bpf ? "threads that are asleep from the start" : "waiting threads",
          options.native ? ", and [gap] in place of native frames" : "", *cause});
  }
  if (!options.native) return;
  if (const auto cause = is_bpf ? why_no_kernel_names() : std::nullopt)
    warn({"kernel frames are [unknown]: {}", *cause});
  if (options.engine == Engine::Peek) {
    warn({"running threads show [gap] in place of native frames. {}",
          offer_stops(setting("engine", "pause"))});
  }
}

}  // namespace

std::optional<Notice> SamplingPlan::take_bpf(bool is_hosted) {
  try {
    options.kernel = std::make_shared<KernelSampler>(options.period_ns, options.native,
                                                     options.memory && pid && !is_hosted);
    options.engine = Engine::Bpf;
    return std::nullopt;
  } catch (const Error& refusal) {
    return notice_of(refusal);
  }
}

std::optional<Notice> SamplingPlan::take_timer(bool is_hosted) {
  if (pid && !is_hosted)
    return "its agent can't enter a running process. Launch the program, after --.";
  if (const auto refusal = why_no_timer()) return *refusal;
  auto obstacle = send_agent(true, is_hosted);
  if (!obstacle) options.engine = Engine::Timer;
  return obstacle;
}

std::optional<Notice> SamplingPlan::send_agent(bool has_timer, bool is_hosted) {
  try {
    const auto folder = std::make_shared<AgentFolder>(pid.value_or(getpid()));
    const timer::Settings settings{has_timer ? options.period_ns : 0, own_sandbox(),
                                   options.native ? 1U : 0U,
                                   options.memory ? options.memory->gap_bytes : 0, getpid()};
    folder->add_file(timer::kSettingsName,
                     {reinterpret_cast<const char*>(&settings), sizeof settings}, 0644);
    const auto hub_if = [&](bool is_wanted, const timer::Shape& shape) {
      return is_wanted ? std::make_shared<AgentHub>(folder->path(), shape) : nullptr;
    };
    const auto timers = hub_if(has_timer, timer::timer_shape(options.native));
    const auto heaps = hub_if(options.memory.has_value(), timer::heap_shape(settings.gap_bytes));
    if (!pid)
      folder->add_to_environment(command_);
    else if (!is_hosted)
      invitation_ = std::make_shared<Invitation>(*pid, *folder);
    else if (!ask_host_for_agent(folder->path()))
      return "its agent can't run in this program.";
    agent_folder_ = folder;
    options.agents = timers;
    if (options.memory) options.memory->agents = heaps;
    return std::nullopt;
  } catch (const Error& failure) {
    return notice_of(failure);
  }
}

void SamplingPlan::take_memory(const Tell& warn, bool is_hosted) {
  const bool is_attached = pid && !is_hosted;
  const auto watch_growth = [&] {
    return is_attached && options.kernel && options.kernel->watch_growth();
  };
  if (memory_mode == Mode::Growth && watch_growth()) return;
  std::optional<Notice> obstacle = why_no_hooks();
  // Launching would not help then.
  if (obstacle && !options.kernel)
    throw Error("{} can't be used: {}", setting("memory"), *obstacle);
  // What the program maps itself would pass for memory that it has freed.
  if (!obstacle && is_attached) obstacle = why_pages_hidden(*pid);
  if (!obstacle) obstacle = send_agent(false, is_hosted);
  if (invitation_) warn(invitation_->describe());
  if (!obstacle) return;
  if (!is_attached) throw Error("{} can't be used: {}", setting("memory"), *obstacle);
  const std::string process = fmt::format("process {}", *pid);
  if (memory_mode || !watch_growth()) {
    throw Error(
        "{} can't be used on {}: {} Launch the program, after --, for all modes. For growth alone, "
        "any version will do with {} and {}, which needs root.",
        setting("memory"), process, *obstacle, setting("mode", "growth"), setting("engine", "bpf"));
  }
  warn({"only the growth of {} is recorded: {} Launch the program, after --, for all modes.",
        process, *obstacle});
}

void SamplingPlan::take_engine(const std::string& engine, const Tell& warn, bool is_hosted) {
  choose_engine(engine, warn, is_hosted);
  if (options.memory && !options.memory->agents) take_memory(warn, is_hosted);
  warn_of_blanks(options, pid.value_or(getpid()), warn);
}

void SamplingPlan::choose_engine(const std::string& engine, const Tell& warn, bool is_hosted) {
  constexpr std::array kNames{"auto", "bpf", "timer", "peek", "pause"};
  if (std::ranges::find(kNames, engine) == kNames.end())
    throw Error("'{}' is not an engine. Choose auto, bpf, timer, peek or pause.", engine);
  check_native_options(options);
  if (const auto obstacle = why_no_proc()) throw Error(*obstacle);
  const auto unreadable = pid ? why_unreadable(*pid) : why_children_unreadable(false);
  const bool is_auto = engine == "auto";

  // A host waits for its first sample, and loading the bpf engine would take most of that time.
  if (!unreadable && (engine == "bpf" || (is_auto && !is_hosted))) {
    const auto obstacle = take_bpf(is_hosted);
    if (!obstacle) return;
    if (!is_auto) refuse_engine(engine, *obstacle);
  }
  std::optional<Notice> no_timer;
  if (engine == "timer" || (is_auto && (!pid || is_hosted))) {
    no_timer = take_timer(is_hosted);
    if (!no_timer) return;
    if (!is_auto) refuse_engine(engine, *no_timer);
  }
  if (unreadable) throw Error(*unreadable);

  if (engine == "pause") {
    if (const auto obstacle = why_unstoppable(pid)) refuse_engine(engine, *obstacle);
    options.engine = Engine::Pause;
    warn({"the pause engine has a risk: {}.", std::string(kRiskOfStops)});
    return;
  }
  options.engine = Engine::Peek;
  if (no_timer)
    warn({"using the peek engine, because the timer engine can't be used: {}", *no_timer});
}

}  // namespace truestack
