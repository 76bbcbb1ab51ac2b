#include "cli/sampling_options.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/quantity.h"
#include "cli/destination.h"
#include "cli/engine_choice.h"
#include "cli/target.h"
#include "os/process/access.h"
#include "source/keeper.h"

namespace truestack {

std::string SamplingPlan::take_engine(const std::string& engine) {
  if (const auto obstacle = pid ? why_unreadable(*pid) : why_children_unreadable())
    throw Error(*obstacle);
  return choose_engine(engine, pid, options);
}

void SamplingPlan::keep_source(bool reads, bool is_endless) {
  options.source = std::make_shared<SourceKeeper>(SourceKeeper::Options{!pid, is_endless, reads});
}

void SamplingOptions::add_to(Command& parent, std::string_view default_rates) {
  parent.launched = &command;
  parent.options.insert(
      parent.options.begin(),
      {{"-p,--pid", "PID", "Sample a running process", &pid},
       {"-r,--rate", "RATE", fmt::format("Ticks a second: 100, 10khz (default: {})", default_rates),
        &rate},
       {"-d,--duration", "TIME", "End the recording, not the program, after 4, 500ms, 2m",
        &duration},
       {"--engine", "ENGINE", "auto, bpf (exact, needs root), pause (exact, short stops) or peek",
        &engine},
       {"--native", "", "Also record C, C++, Rust, JIT and, with bpf, kernel frames", &native},
       {"--debuginfod", "", "Download debug files for --native from DEBUGINFOD_URLS", &debuginfod},
       {"--opcodes", "", "Also record the instruction being run, and its columns", &opcodes},
       {"--tasks", "", "Also record what asyncio tasks await", &tasks},
       keep_root_option(keeps_root)});
}

SamplingPlan SamplingOptions::plan(std::string_view verb, std::string_view default_rate) const {
  if (pid.has_value() == !command.empty()) {
    throw Error(
        fmt::format("give either a command, as in 'truestack {0} -- python app.py', or a process, "
                    "as in 'truestack {0} -p PID'.",
                    verb));
  }
  SamplingPlan plan{.options = {.period_ns = parse_rate_as_period(rate ? *rate : default_rate),
                                .opcodes = opcodes},
                    .mode = parse_mode(mode.value_or("wall")),
                    .is_mode_chosen = mode.has_value()};
  plan.options.tasks = tasks || plan.mode == Mode::Tasks;
  plan.keeps_root = keeps_root;
  plan.options.native = native;
  plan.options.debuginfod = debuginfod;
  if (duration) plan.options.duration_ns = parse_duration(*duration);
  if (plan.options.duration_ns == 0)
    throw Error("the duration must be more than 0. Leave -d out to record until the target ends.");
  if (pid) plan.pid = parse_pid(*pid);
  plan.name = plan.pid ? fmt::format("pid{}", *plan.pid) : name_of_command(command);
  return plan;
}

}  // namespace truestack
