#include <fmt/core.h>

#include <csignal>

#include "app/files/destination.h"
#include "app/files/saving.h"
#include "app/recording/deaths.h"
#include "cli/options.h"
#include "formats/transform/sample_log.h"
#include "os/process/thread_activity.h"
#include "os/self/clock.h"
#include "present/text/dump_text.h"
#include "present/text/spelling.h"
#include "present/top/held_output.h"
#include "present/top/live_view.h"
#include "record/recorder.h"
#include "source/source_sink.h"

namespace truestack {
namespace {

struct TopArguments {
  SamplingOptions sampling;
  std::string window = "10";
  SaveOptions save;
};

// Everything since the start, for the key that saves it.
class Archive {
 public:
  Archive(const SaveOptions& options, Profile& profile)
      : options_(options), profile_(profile), format_(options.format()) {
    if (options.path == "-" || options.path == "/dev/stdout")
      throw Error("top draws on standard output, so the profile can't go there. Give -o a file.");
    if (options.path) next_ = std::make_unique<OutputFile>(*options.path);
  }

  // Each time to the same file. Returns what to tell the user.
  std::string save(const std::string& name, SourceSink& source) {
    try {
      const auto file = next_ ? std::move(next_)
                              : std::make_unique<OutputFile>(
                                    saved.path.empty() ? options_.destination(name) : saved.path);
      OutputFile& output = *file;
      source.catch_up();
      Profile copy = profile_;  // writers add to it, and the recording goes on
      saved.notes = write_profile(format_, copy, output, options_.write, [&](Sink& sink) {
        ModeFilter threads(copy.info, Mode::Wall, {&sink});
        log.replay(format_.holds_tasks() ? sink : threads, "Saving");
      });
      if (copy.info.heap && !format_.holds_heap)
        saved.notes.emplace_back("Only time was saved. A .truestack file holds memory too.");
      if (auto detour = output.publish()) profile_.warnings.emplace_back(std::move(*detour));
      saved.path = output.path();
      if (!output.is_stream()) next_ = std::make_unique<OutputFile>(saved.path);
      return "Saved " + saved.path;
    } catch (const Error& error) {
      return "Not saved: " + worded(notice_of(error));
    }
  }

  SampleLog log;
  Outcome saved;

 private:
  // Opened early, because an output replaces only the file that was there at that time.
  std::unique_ptr<OutputFile> next_;
  const SaveOptions& options_;
  Profile& profile_;
  const Format& format_;
};

// The last figures stay until the user has read them, and can still be saved.
void linger(LiveView& view, Child* child) {
  while (view.step()) {
    while (const auto signal = take_signal()) {
      const int number = signal->number;
      if (child != nullptr) child->pass_on(*signal);
      if (number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP) return;
      if (number == SIGTSTP) suspend_self(number);
    }
    sleep_until(now_ns() + 25 * kMillisecond);
  }
}

// Returns how the user left.
Request watch(const SamplingPlan& plan, int64_t window_ns, Profile& profile, Archive& archive,
              Obituaries& obituaries, std::unique_ptr<Screen> screen, Child* child) {
  signal(SIGXFSZ, SIG_IGN);  // a failed write must be an error that we can report
  History history(profile, window_ns, plan.options.native);
  const bool starts_in_memory = plan.options.memory && plan.mode == Mode::Wall;
  Dashboard dashboard(profile, history,
                      starts_in_memory ? plan.memory_mode.value_or(Mode::Held) : plan.mode,
                      plan.options.tasks);
  dashboard.has_running_command = child != nullptr;
  SourceSink with_source(*plan.options.source, profile, archive.log);
  LiveView view(*screen, dashboard, history, [&] { return archive.save(plan.name, with_source); });
  ForwardingSink sink({&history, &with_source});
  {
    Recorder recorder(plan.options, profile, sink);
    recorder.share_time_with([&] { return view.step(); });
    recorder.report_deaths([&](const Death& death) { obituaries.add(death); });
    child != nullptr ? recorder.record(*child) : recorder.record(*plan.pid);
    if (recorder.was_interrupted()) return Request::None;
  }
  if (view.farewell() != Request::None) return view.farewell();

  dashboard.has_running_command = child != nullptr && !child->poll();
  if (child != nullptr && !dashboard.has_running_command) {
    dashboard.ending = child->fatal_signal() != 0
                           ? "The command was killed by " + signal_name(child->fatal_signal())
                           : fmt::format("The command ended with status {}", child->wait());
  } else {
    const bool is_time_up =
        plan.options.duration_ns && profile.info.duration_ns >= plan.options.duration_ns;
    dashboard.ending = is_time_up ? "The recording ended" : "The process ended";
  }
  dashboard.refresh();
  view.redraw();
  linger(view, child);
  return view.farewell();
}

// As Ctrl-C would, but without whatever else is in our job, such as a script that started us.
void interrupt(const Child& child) {
  std::vector<pid_t> family = child.orphans();
  family.push_back(child.pid());
  for (size_t i = 0; i < family.size(); ++i)
    std::ranges::copy(list_children(family[i]), std::back_inserter(family));
  for (const pid_t pid : family) {
    if (pid == child.pid() || getpgid(pid) == getpgrp()) kill(pid, SIGINT);
  }
}

int see_off(Child& child, HeldOutput& output, Request farewell) {
  output.pass_on();
  if (!child.poll()) {
    if (farewell == Request::Quit) {
      print_error("interrupting the command.");
      interrupt(child);
    }
    if (farewell == Request::Detach) print_error("the command goes on.");
  }
  for (bool has_ended = false; !has_ended; output.pass_on()) {
    has_ended = child.poll();
    if (!has_ended) sleep_until(now_ns() + 20 * kMillisecond);
    while (const auto signal = take_signal()) child.pass_on(*signal);
  }
  return child.wait();
}

int top(const TopArguments& arguments) {
  const int64_t window_ns = parse_duration(arguments.window);
  if (window_ns == 0) throw Error("the window must be more than 0, as in --window 10s.");
  auto screen = std::make_unique<Screen>();
  Profile profile;
  profile.info.command = join_command(arguments.sampling.command);
  Archive archive(arguments.save, profile);
  check_target(arguments.sampling, "top");
  SamplingPlan plan(arguments.sampling);
  arguments.save.check_against(arguments.sampling.command, plan.pid);
  plan.take_engine(arguments.sampling.engine, print_warning);
  plan.keep_source(!arguments.save.write.page.omits_source);
  std::optional<HeldOutput> output;
  std::optional<Child> child;
  if (!plan.pid)
    output.emplace().launch(child, arguments.sampling.command, arguments.sampling.keeps_root);
  Obituaries obituaries(profile, child ? &*child : nullptr);

  Request farewell = Request::Detach;
  bool has_failed = false;
  try {
    farewell = watch(plan, window_ns, profile, archive, obituaries, std::move(screen),
                     child ? &*child : nullptr);
  } catch (const std::exception& error) {
    has_failed = true;
    print_error(notice_of(error));
  }
  const int status = child ? see_off(*child, *output, farewell) : 0;
  obituaries.tell(print_error);
  for (const Notice& warning : profile.warnings) print_warning(warning);
  return conclude({status, has_failed, "", archive.saved.notes, archive.saved.path});
}

}  // namespace

Command top_command() {
  auto arguments = std::make_shared<TopArguments>();
  Command command{
      .name = "top",
      .summary = "Watch the hottest functions and threads live, in the terminal",
      .examples =
          "  truestack top -p 1234\n"
          "  truestack top --mode cpu --window 3s -- python app.py\n"
          "  truestack top --memory -- python app.py\n",
      .options =
          {{"--mode", "MODE",
            "Start in wall, cpu, gil, gil-wait, exception, tasks; peak, held, allocated, growth",
            &arguments->sampling.mode},
           {"--window", "TIME", "How far back the figures go (default: 10s)", &arguments->window},
           {"-o,--output", "FILE", "Where the key s saves (default: a new NAME.truestack)",
            &arguments->save.path},
           format_option(arguments->save.format_name),
           no_source_option(arguments->save.write)},
      .run = [arguments] { return top(*arguments); },
  };
  add_sampling_options(command, arguments->sampling);
  return command;
}

}  // namespace truestack
