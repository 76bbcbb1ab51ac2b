#include "analysis/memory/memory_use.h"
#include "analysis/waits/wait_analysis.h"
#include "app/recording/always_on.h"
#include "app/recording/deaths.h"
#include "app/recording/recording_file.h"
#include "os/process/proc.h"
#include "present/text/summary.h"
#include "record/recorder.h"
#include "source/source_sink.h"

namespace truestack {
namespace {

constexpr size_t kSummaryRows = 6;

// Task time is saved beside thread time only in a format that keeps the two apart.
void warn_of_unsaved_tasks(const RecordJob& job) {
  if (!job.options.tasks || job.mode == Mode::Tasks) return;
  if (job.mode != Mode::Wall) {
    job.listener.warn({"{} discards the tasks. Leave it out, and give it to 'report' instead.",
                       setting("mode", std::string(name_of(job.mode)))});
  } else if (!job.file.format().holds_tasks()) {
    job.listener.warn(
        {"{} can't hold tasks beside threads, so only threads were saved. {}, or save a .truestack "
         "file.",
         job.file.format().name, give("mode", "tasks")});
  }
}

// What the summary is made from.
struct Analyses {
  explicit Analyses(const Profile& profile) : waits(profile, {}, {&tally}), memory(profile, {}) {}

  Tally tally;
  WaitAnalysis waits;
  MemoryAnalysis memory;
};

// The file is written, so the profile is free to change.
void summarise_recording(const RecordJob& job, Profile& profile, Analyses& analyses,
                         const RecordingFile& file, Outcome& outcome) {
  const Filter filter{.stacks = {.folds_imports = true}};
  Selection selection(profile, analyses.tally, filter);
  selection.findings = analyses.waits.conclude(profile, filter);
  selection.memory_use = sum_up_memory(profile, analyses.memory.conclude(), filter.stacks, true);
  const Overview overview(selection);
  // We may have more rights than the target, so only what was read with its own is shown.
  profile.info.has_source = true;
  SourceFiles sources(profile, {});
  const FirstScreen screen = word_first_screen(overview, sources, kSummaryRows);
  outcome.summary = "\n" + render_summary(overview, screen, job.listener.terminal());
  const Format& format = job.file.format();
  const bool has_answer = !selection.memory_use->lead || format.holds_heap || format.holds_columns;
  const bool is_readable = format.read != nullptr && !file.output().is_stream() && has_answer;
  outcome.next_step = render_next_step(
      screen, profile,
      is_readable ? std::vector{file.output().path()} : std::vector<std::string>());
}

void save_recording(const RecordJob& job, Profile& profile, RecordingFile& file, Analyses& analyses,
                    Obituaries& obituaries, Child* child) {
  survive_failed_writes();
  SourceSink with_source(*job.options.source, profile, file);
  ForwardingSink all({&with_source, &analyses.waits});
  ModeFilter some(profile.info, job.mode, {&all});
  ForwardingSink sink({job.mode == Mode::Wall ? &all : &some, &analyses.memory});
  {
    HostFilter hosted(job.request.host, job.pid.value_or(0), profile, sink);
    Recorder recorder(job.options, profile, job.request.host.is_hosted ? hosted : sink);
    recorder.report_deaths([&](const Death& death) { obituaries.add(death); });
    if (child != nullptr)
      recorder.record(*child);
    else
      recorder.record(*job.pid);
  }
  sink.finish();
}

// Returns the message of a failure, with what was saved in spite of it.
template <typename Step>
std::optional<Notice> attempt(const RecordingFile& file, Step step) {
  try {
    step();
    return std::nullopt;
  } catch (const std::exception& error) {
    const auto kept = file.kept_path();
    return kept ? Notice("{} What was recorded until then is in {}.", notice_of(error), *kept)
                : notice_of(error);
  }
}

Outcome record_once(const RecordJob& job) {
  const SamplingOptions& given = job.request.sampling;
  const Listener& listener = job.listener;
  Profile profile;
  profile.info.record_in(job.mode);
  profile.info.opens_in = job.memory_mode;
  profile.info.command = join_command(given.command);
  RecordingFile file(job.file, job.name, profile);
  std::optional<Child> launched;
  Child* child = job.pid ? nullptr : &launched.emplace(given.command, given.keeps_root);

  Obituaries obituaries(profile, child);
  Analyses analyses(profile);
  auto failure =
      attempt(file, [&] { save_recording(job, profile, file, analyses, obituaries, child); });
  // The summary waits for the command, so that it doesn't land in the middle of its output.
  const bool goes_on = child != nullptr && !child->poll();
  if (goes_on && failure) listener.fail(*failure);
  if (goes_on && !failure && job.options.duration_ns && !job.request.is_quiet)
    listener.remark({"saved {}; the command goes on.", file.output().path()});
  const int status = child != nullptr ? child->wait() : 0;
  const bool is_failure_told = goes_on && failure;
  if (child != nullptr && !failure) failure = attempt(file, [&] { file.publish(); });

  obituaries.tell(listener.remark);
  if (failure && !is_failure_told) listener.fail(*failure);
  for (const Notice& warning : profile.warnings) listener.warn(warning);
  if (failure) return {.status = status, .has_failed = true};
  warn_of_unsaved_tasks(job);
  Outcome outcome{.status = status, .notes = file.notes(), .path = file.output().path()};
  summarise_recording(job, profile, analyses, file, outcome);
  return outcome;
}

}  // namespace

Outcome record(const RecordRequest& request, const Listener& listener) {
  const bool is_endless = request.always_on.is_chosen();
  const bool is_hosted = request.host.is_hosted;
  const SamplingOptions& given = request.sampling;
  RecordJob job{SamplingPlan(given, is_endless ? "100" : kDefaultRate), request, listener,
                request.save};
  if (is_endless) job.file.path.reset();
  job.file.check_against(given.command, is_hosted ? std::nullopt : job.pid);
  if (is_hosted) greet_host(job.pid.value_or(0));
  job.take_engine(given.engine, listener.warn, is_hosted);
  if (is_hosted) listen_to_host(job.pid.value_or(0));
  if (request.save.path || !is_endless) job.keep_source(job.file.keeps_source(), is_endless);
  if (is_endless) {
    warn_of_unsaved_tasks(job);
    return record_always_on(job);
  }
  return record_once(job);
}

}  // namespace truestack
