#include "cli/always_on.h"

#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "base/quantity.h"
#include "base/text.h"
#include "cli/deaths.h"
#include "cli/destination.h"
#include "cli/period_outlets.h"
#include "os/process/proc.h"
#include "record/recorder.h"

namespace truestack {
namespace {

constexpr int64_t kShortestPeriodNs = 100 * kMillisecond;

class AlwaysOn {
 public:
  AlwaysOn(const AlwaysOnOptions& chosen, const AlwaysOnJob& job)
      : job_(job), every_ns_(parse_duration(chosen.every.value_or("60s"))) {
    if (!chosen.every && !chosen.otlp)
      throw Error("--keep limits the files of a rolling recording. Add --every 60s -o FOLDER.");
    if (job.folder == "-" || (!job.folder && (chosen.keep || !chosen.otlp)))
      throw Error("a rolling recording is saved in a folder. Give one with -o.");
    if (every_ns_ < std::max(kShortestPeriodNs, job.options.period_ns))
      throw Error("--every must be at least 100ms, and at least one tick. 60s is usual.");
    const uint64_t most_bytes = parse_size(chosen.keep.value_or("1GB"));
    if (chosen.otlp) prepare_sender(*chosen.otlp);
    if (job.folder) folder_.emplace(*job.folder, most_bytes);
  }

  int run() {
    for (const std::string& warning : job_.warnings) print_warning(warning);
    std::optional<Child> child;
    if (!job_.pid) child.emplace(job_.command, job_.keeps_root);
    survive_failed_writes();

    Profile profile;
    profile.info.mode = job_.mode;
    profile.info.command = join_command(job_.command);
    PeriodOutlets outlets(job_, folder_ ? &*folder_ : nullptr, sender_ ? &*sender_ : nullptr);
    Obituaries obituaries(profile, child ? &*child : nullptr);
    bool has_failed = !sample(profile, outlets, obituaries, child ? &*child : nullptr);
    outlets.finish();
    const OtlpSender::Totals totals = sender_ ? sender_->finish() : OtlpSender::Totals{};
    has_failed = has_failed || outlets.unsaved() != 0 ||
                 (!folder_ && totals.sent + totals.incomplete == 0 && totals.dropped != 0);

    const int status = child ? child->wait() : 0;
    obituaries.print();
    for (const std::string& warning : profile.warnings) print_warning(warning);
    warn_of_losses(outlets, totals);
    if (!job_.is_quiet) std::fputs(summary(profile.info, outlets, totals).c_str(), stderr);
    return status == 0 && has_failed ? kFailure : status;
  }

 private:
  void prepare_sender(const std::string& url) {
    OtlpSettings settings = read_otlp_settings(url, std::getenv);
    for (const std::string& warning : settings.warnings) print_warning(warning);
    if (settings.is_disabled) {
      print_warning("OTEL_SDK_DISABLED is true, so nothing is sent.");
    } else {
      sender_.emplace(std::move(settings), print_warning);
    }
  }

  // False after a failure.
  bool sample(Profile& profile, PeriodOutlets& outlets, Obituaries& obituaries, Child* child) {
    PeriodCutter cutter(
        profile,
        {every_ns_, job_.options.duration_ns, [&](Profile& period) { return outlets.open(period); },
         [&](std::shared_ptr<Period> period) { outlets.close(std::move(period)); }});
    bool has_succeeded = true;
    try {
      Recorder recorder(job_.options, profile, cutter);
      recorder.roll({every_ns_, [&](int64_t time_ns) { cutter.settle(time_ns); },
                     [&](const ProfileCopier& renewal) { cutter.follow(renewal); }});
      recorder.report_deaths([&](const Death& death) {
        if (const auto sentence = obituaries.describe(death)) print_error(*sentence);
      });
      if (child != nullptr)
        recorder.record(*child);
      else
        recorder.record(*job_.pid);
    } catch (const std::exception& error) {
      has_succeeded = false;
      print_error(error.what());
    }
    cutter.finish();
    return has_succeeded;
  }

  static void warn_of_losses(const PeriodOutlets& outlets, const OtlpSender::Totals& totals) {
    if (outlets.unsaved() != 0) {
      print_warning(fmt::format("{} not saved whole.",
                                format_count(outlets.unsaved(), "period was", "periods were")));
    }
    if (totals.dropped != 0) {
      print_warning(fmt::format("in all, {} dropped unsent, with {}.",
                                format_count(totals.dropped, "period was", "periods were"),
                                format_count(totals.dropped_samples, "sample", "samples")));
    }
    if (totals.incomplete != 0) {
      print_warning(fmt::format("in all, {} sent only in part, without {}.",
                                format_count(totals.incomplete, "period was", "periods were"),
                                format_count(totals.missing_samples, "sample", "samples")));
    }
    if (totals.rejected_profiles != 0) {
      print_warning(fmt::format("in all, the backend rejected {}.",
                                format_count(totals.rejected_profiles, "profile", "profiles")));
    }
  }

  std::string summary(const Info& info, const PeriodOutlets& outlets,
                      const OtlpSender::Totals& totals) const {
    if (info.quality.observations.value_or(0) == 0) return "";
    std::string text =
        fmt::format("Recorded {} with engine {}: {}, {} lost\n",
                    format_duration(static_cast<double>(info.duration_ns.value_or(0))), info.engine,
                    format_count(*info.quality.observations, "sample", "samples"),
                    format_count(info.quality.lost.value_or(0)));
    if (folder_) {
      text += fmt::format("Saved {} in {}", format_count(outlets.saved(), "file", "files"),
                          printable(folder_->path()));
      if (folder_->deleted() != 0)
        text += fmt::format(", and deleted the oldest {}", format_count(folder_->deleted()));
      text += '\n';
      if (outlets.has_pages_with_source())
        text += "The pages hold source code. --no-source leaves it out.\n";
    }
    if (sender_) {
      const std::string_view mode = name_of(job_.sent_mode());
      text +=
          fmt::format("Sent {} to {}, with {}\n", format_count(totals.sent, "period", "periods"),
                      printable(sender_->settings().shown_url),
                      format_count(totals.sent_samples, fmt::format("{} sample", mode),
                                   fmt::format("{} samples", mode)));
    }
    return text;
  }

  const AlwaysOnJob& job_;
  int64_t every_ns_;
  std::optional<OtlpSender> sender_;
  std::optional<RollingFolder> folder_;
};

}  // namespace

void AlwaysOnOptions::add_to(std::vector<Option>& options) {
  options.insert(
      options.end(),
      {{"--every", "TIME", "Start a new file in the folder -o after each 60s, 10m", &every},
       {"--keep", "SIZE", "Delete the oldest of those files beyond 500MB (default: 1GB)", &keep},
       {"--otlp", "URL", "Send cpu (or --mode) profiles to OpenTelemetry; 'env' takes OTEL_*'s URL",
        &otlp}});
}

int record_always_on(const AlwaysOnOptions& chosen, const AlwaysOnJob& job) {
  return AlwaysOn(chosen, job).run();
}

}  // namespace truestack
