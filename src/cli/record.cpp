#include <fmt/core.h>

#include <cstdio>

#include "analysis/wait_analysis.h"
#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/always_on.h"
#include "cli/command.h"
#include "cli/conversion.h"
#include "cli/destination.h"
#include "cli/formats.h"
#include "cli/host.h"
#include "cli/page_options.h"
#include "cli/sampling_options.h"
#include "os/access.h"
#include "present/summary.h"
#include "sampler/recorder.h"

namespace truestack {
namespace {

constexpr size_t kSummaryRows = 5;

struct Arguments {
  SamplingOptions sampling;
  std::optional<std::string> output;
  std::string format;
  PageOptions page;
  AlwaysOnOptions always_on;
  bool quiet = false;
  HostOptions host;
};

// An old file of the same name is replaced only once there is something to put in its place.
class PublishOnFlush : public ForwardingSink {
 public:
  PublishOnFlush(Sink& writer, OutputFile& output) : ForwardingSink({&writer}), output_(output) {}

  void flush() override {
    ForwardingSink::flush();
    output_.publish();
  }

 private:
  OutputFile& output_;
};

// All that can be checked before the target is touched.
struct Plan : SamplingPlan {
  std::string engine_note;
  const Format* format = nullptr;
  std::string path;
  HostOptions host;
};

Plan make_plan(const Arguments& arguments) {
  Plan plan{arguments.sampling.plan("record", arguments.always_on.default_rate())};
  // The name of a folder tells no format.
  const auto file = arguments.always_on.is_chosen() ? std::nullopt : arguments.output;
  if (!plan.pid) refuse_standard_output(file);
  plan.format = &choose_saved_format(arguments.format, file);

  plan.host = arguments.host;
  if (plan.host.is_hosted) greet_host(plan.pid.value_or(0));
  const std::string& engine = arguments.sampling.engine;
  plan.engine_note = plan.take_engine(
      plan.host.is_hosted ? engine_for_host(engine, plan.pid.value_or(0)) : engine);
  plan.path = arguments.output ? *arguments.output : unused_path(plan.name, *plan.format);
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
std::string save_recording(const Plan& plan, Profile& profile, Sink& writer, OutputFile& output,
                           Child* child) {
  survive_failed_writes();
  PublishOnFlush publisher(writer, output);
  Summary summary(profile);
  WaitAnalysis waits(profile, {}, {&summary});
  Sink* file = plan.format->readable_while_written ? &publisher : &writer;
  ModeFilter plain_file(plan.mode, {file});
  ForwardingSink all({mode_held_by(*plan.format) ? &plain_file : file, &waits});
  ModeFilter some(plan.mode, {&all});
  Sink& sink = plan.mode == Mode::Wall ? all : some;
  {
    HostFilter hosted(plan.host, profile.stacks, sink);
    Recorder recorder(plan.options, profile, plan.host.is_hosted ? hosted : sink);
    if (child != nullptr)
      recorder.record(*child);
    else
      recorder.record(*plan.pid);
  }
  sink.finish();
  output.publish();
  warn_of_unsaved_tasks(plan, profile);
  std::string text = "\n" + summary.render_briefly(Terminal::of(STDERR_FILENO), kSummaryRows,
                                                   waits.conclude(profile));
  text += plan.engine_note;
  if (plan.path != "-") text += fmt::format("Saved {}\n", printable(plan.path));
  return text;
}

int record(const Arguments& arguments) {
  const Plan plan = make_plan(arguments);
  if (arguments.always_on.is_chosen()) {
    Profile notes;
    warn_of_unsaved_tasks(plan, notes);
    return record_always_on(arguments.always_on,
                            {plan, arguments.sampling.command, arguments.output, plan.format,
                             arguments.page, notes.warnings, arguments.quiet});
  }
  OutputFile output(plan.path);
  refuse_binary_on_terminal(*plan.format, output);
  Profile profile;
  profile.info.mode = plan.mode;
  profile.info.command = join_command(arguments.sampling.command);
  const auto writer = make_writer(*plan.format, profile, output, arguments.page);
  if (plan.path != "-") output.flush();  // a disk that is full already is better found now
  std::optional<Child> child;
  if (!plan.pid) child.emplace(arguments.sampling.command);

  std::string summary;
  bool has_failed = false;
  try {
    summary = save_recording(plan, profile, *writer, output, child ? &*child : nullptr);
  } catch (const std::exception& error) {
    has_failed = true;
    print_error(error.what() + std::string(output.is_published()
                                               ? " What was recorded until then is in the file."
                                               : ""));
  }
  // The summary waits for the command, so that it doesn't land in the middle of its output.
  if (child && plan.options.duration_ns && !has_failed && !arguments.quiet && !child->poll()) {
    print_error(fmt::format("saved {}; the command goes on.", plan.path));
  }
  const int status = child ? child->wait() : 0;
  for (const std::string& warning : profile.warnings) print_warning(warning);
  if (plan.host.is_hosted && !has_failed) tell_host(HostSignal::HasSaved);
  if (!arguments.quiet) std::fputs(summary.c_str(), stderr);
  return status == 0 && has_failed ? kFailure : status;
}

}  // namespace

Command record_command() {
  auto arguments = std::make_shared<Arguments>();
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
