#include <fmt/core.h>

#include <cstdio>

#include "analysis/waits/wait_analysis.h"
#include "app/formats.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/always_on.h"
#include "cli/command.h"
#include "cli/conversion.h"
#include "cli/deaths.h"
#include "cli/destination.h"
#include "cli/host.h"
#include "cli/page_options.h"
#include "cli/recording_file.h"
#include "cli/sampling_options.h"
#include "formats/transform/losses.h"
#include "os/process/access.h"
#include "present/text/summary.h"
#include "record/recorder.h"
#include "source/source_sink.h"

namespace truestack {
namespace {

constexpr size_t kSummaryRows = 5;

struct RecordArguments {
  SamplingOptions sampling;
  std::optional<std::string> output;
  std::string format;
  PageOptions page;
  AlwaysOnOptions always_on;
  bool quiet = false;
  HostOptions host;
};

// All that can be checked before the target is touched.
struct Plan : SamplingPlan {
  std::string engine_note;
  const Format* format = nullptr;
  HostOptions host;
};

Plan make_plan(const RecordArguments& arguments) {
  Plan plan{arguments.sampling.plan("record", arguments.always_on.default_rate())};
  // The name of a folder tells no format.
  const auto file = arguments.always_on.is_chosen() ? std::nullopt : arguments.output;
  if (!plan.pid) refuse_standard_output(file);
  plan.format = &choose_saved_format(arguments.format, file);
  refuse_to_destroy(file, arguments.format, arguments.sampling.command,
                    arguments.host.is_hosted ? std::nullopt : plan.pid);

  plan.host = arguments.host;
  if (plan.host.is_hosted) greet_host(plan.pid.value_or(0));
  const std::string& engine = arguments.sampling.engine;
  plan.engine_note = plan.take_engine(
      plan.host.is_hosted ? engine_for_host(engine, plan.pid.value_or(0)) : engine);
  const bool saves = arguments.output || !arguments.always_on.is_chosen();
  const bool holds_source = plan.format->keeps == kAllDetails;
  if (saves)
    plan.keep_source(holds_source && !arguments.page.omits_source, arguments.always_on.is_chosen());
  return plan;
}

// Task time is saved beside thread time only in a format that keeps the two apart.
void warn_of_unsaved_tasks(const Plan& plan, Profile& profile) {
  if (!plan.options.tasks || plan.mode == Mode::Tasks) return;
  if (plan.mode != Mode::Wall) {
    profile.warnings.push_back(
        fmt::format("--mode {} discards the tasks. Leave it out, and give it to 'report' instead.",
                    name_of(plan.mode)));
  } else if (mode_held_by(*plan.format)) {
    profile.warnings.push_back(fmt::format(
        "{} can't hold tasks beside threads, so only threads were saved. Add --mode tasks, or save "
        "a .truestack file.",
        plan.format->name));
  }
}

// Returns the summary.
std::string save_recording(const Plan& plan, Profile& profile, RecordingFile& file,
                           Obituaries& obituaries, Child* child) {
  survive_failed_writes();
  Summary summary(profile);
  WaitAnalysis waits(profile, {}, {&summary});
  SourceSink with_source(*plan.options.source, profile, file);
  ForwardingSink all({&with_source, &waits});
  ModeFilter some(plan.mode, {&all});
  Sink& sink = plan.mode == Mode::Wall ? all : some;
  {
    HostFilter hosted(plan.host, profile.stacks, sink);
    Recorder recorder(plan.options, profile, plan.host.is_hosted ? hosted : sink);
    recorder.report_deaths([&](const Death& death) { obituaries.add(death); });
    if (child != nullptr)
      recorder.record(*child);
    else
      recorder.record(*plan.pid);
  }
  sink.finish();
  warn_of_unsaved_tasks(plan, profile);
  return "\n" +
         summary.render_briefly(Terminal::of(STDERR_FILENO), kSummaryRows,
                                waits.conclude(profile)) +
         plan.engine_note;
}

// Returns the message of a failure, with what was saved in spite of it.
template <typename Step>
std::optional<std::string> attempt(const RecordingFile& file, Step step) {
  try {
    step();
    return std::nullopt;
  } catch (const std::exception& error) {
    const auto kept = file.kept_path();
    return error.what() + (kept ? " What was recorded until then is in " + *kept + "." : "");
  }
}

int record_once(const RecordArguments& arguments, const Plan& plan) {
  Profile profile;
  profile.info.mode = plan.mode;
  profile.info.command = join_command(arguments.sampling.command);
  std::string source_note;
  RecordingFile file(choose_destination(arguments.output, plan.name, *plan.format), *plan.format,
                     noting_source(arguments.page, source_note), profile);
  std::optional<Child> launched;
  Child* child =
      plan.pid ? nullptr : &launched.emplace(arguments.sampling.command, plan.keeps_root);

  Obituaries obituaries(profile, child);
  std::string summary;
  auto failure =
      attempt(file, [&] { summary = save_recording(plan, profile, file, obituaries, child); });
  // The summary waits for the command, so that it doesn't land in the middle of its output.
  const bool goes_on = child != nullptr && !child->poll();
  if (goes_on && failure) print_error(*failure);
  if (goes_on && !failure && plan.options.duration_ns && !arguments.quiet)
    print_error(fmt::format("saved {}; the command goes on.", file.output().path()));
  const int status = child != nullptr ? child->wait() : 0;
  const bool is_failure_told = goes_on && failure;
  if (child != nullptr && !failure) failure = attempt(file, [&] { file.publish(); });

  if (plan.host.is_hosted) {
    for (const std::string& death : profile.info.deaths) print_warning(death);
  } else {
    obituaries.print();
  }
  if (failure && !is_failure_told) print_error(*failure);
  for (const std::string& warning : profile.warnings) print_warning(warning);
  if (failure) return status == 0 ? kFailure : status;
  const std::string& path = file.output().path();
  if (plan.host.is_hosted) {
    tell_host_of_saving(path);
  } else if (path != "-") {
    source_note += fmt::format("Saved {}\n", printable(path));
  }
  if (!arguments.quiet) std::fputs((summary + source_note).c_str(), stderr);
  return status;
}

int record(const RecordArguments& arguments) {
  const Plan plan = make_plan(arguments);
  if (!arguments.always_on.is_chosen()) return record_once(arguments, plan);
  Profile notes;
  warn_of_unsaved_tasks(plan, notes);
  return record_always_on(arguments.always_on,
                          {plan, arguments.sampling.command, arguments.output, plan.format,
                           arguments.page, notes.warnings, arguments.quiet});
}

}  // namespace

Command record_command() {
  auto arguments = std::make_shared<RecordArguments>();
  Command command{
      .name = "record",
      .summary = "Sample a Python program and its descendants",
      .examples =
          "  truestack record -- python app.py\n"
          "  truestack record -p 1234 -d 30s -o server.truestack\n"
          "  truestack record --mode cpu -f collapsed -o stacks.txt -- pytest\n"
          "  truestack record -p 1234 --every 60s -o profiles --otlp http://collector:4318\n",
      .options =
          {
              {"-o,--output", "FILE", "Where to save (default: a new NAME.truestack)",
               &arguments->output},
              {"-f,--format", "FORMAT", "The format, where the extension doesn't tell",
               &arguments->format},
              {"--mode", "MODE", "Keep only: wall (all), cpu, gil, gil-wait, exception or tasks",
               &arguments->sampling.mode},
              no_source_option(arguments->page),
              {"-q,--quiet", "", "Print no summary", &arguments->quiet},
          },
      .run = [arguments] { return record(*arguments); },
  };
  arguments->sampling.add_to(command, "1000; 100 with --every, --otlp");
  arguments->always_on.add_to(command.options);
  arguments->host.add_to(command.options);
  return command;
}

}  // namespace truestack
