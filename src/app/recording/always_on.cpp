#include "app/recording/always_on.h"

#include <fmt/core.h>

#include <cstdlib>

#include "app/files/saving.h"
#include "app/recording/deaths.h"
#include "app/recording/period_outlets.h"
#include "base/quantity.h"
#include "base/text.h"
#include "os/process/proc.h"
#include "record/recorder.h"

namespace truestack {
namespace {

constexpr int64_t kShortestPeriodNs = 100 * kMillisecond;

class AlwaysOn {
 public:
  explicit AlwaysOn(const RecordJob& job)
      : job_(job),
        warn_(job.listener.warn),
        every_ns_(parse_duration(job.request.always_on.every.value_or("60s"))) {
    const AlwaysOnOptions& chosen = job.request.always_on;
    const std::optional<std::string>& folder = job.request.save.path;
    if (!chosen.every && !chosen.otlp) {
      throw Error("{} limits the files of a rolling recording. {} {}.", setting("keep"),
                  give("every", "60s"), setting("output", "FOLDER"));
    }
    if (folder == "-" || (!folder && (chosen.keep || !chosen.otlp)))
      throw Error("a rolling recording is saved in a folder. Give one with {}.", setting("output"));
    if (every_ns_ < std::max(kShortestPeriodNs, job.options.period_ns))
      throw Error("{} must be at least 100ms, and at least one tick. 60s is usual.",
                  setting("every"));
    const uint64_t most_bytes = parse_size(chosen.keep.value_or("1GB"));
    if (chosen.otlp) prepare_sender(*chosen.otlp);
    if (folder) folder_.emplace(*folder, most_bytes);
  }

  Outcome run() {
    const SamplingOptions& given = job_.request.sampling;
    std::optional<Child> child;
    if (!job_.pid) child.emplace(given.command, given.keeps_root);
    survive_failed_writes();

    Profile profile;
    profile.info.record_in(job_.mode);
    profile.info.opens_in = job_.memory_mode;
    profile.info.command = join_command(given.command);
    PeriodOutlets outlets(job_, folder_ ? &*folder_ : nullptr, sender_ ? &*sender_ : nullptr);
    Obituaries obituaries(profile, child ? &*child : nullptr);
    bool has_failed = !sample(profile, outlets, obituaries, child ? &*child : nullptr);
    outlets.finish();
    const OtlpSender::Totals totals = sender_ ? sender_->finish() : OtlpSender::Totals{};
    has_failed = has_failed || outlets.unsaved() != 0 ||
                 (!folder_ && totals.sent + totals.incomplete == 0 && totals.dropped != 0);

    const int status = child ? child->wait() : 0;
    obituaries.tell(job_.listener.remark);
    for (const Notice& warning : profile.warnings) warn_(warning);
    warn_of_losses(outlets, totals);
    Outcome outcome{status, has_failed, summary(profile.info, outlets, totals)};
    if (outlets.has_pages_with_source()) outcome.notes.push_back(source_note(std::nullopt));
    return outcome;
  }

 private:
  void prepare_sender(const std::string& url) {
    OtlpSettings settings = read_otlp_settings(url, std::getenv);
    for (const std::string& warning : settings.warnings) warn_(warning);
    if (settings.is_disabled) {
      warn_("OTEL_SDK_DISABLED is true, so nothing is sent.");
    } else {
      sender_.emplace(std::move(settings), warn_);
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
                     [&](ProfileCopier& renewal) { cutter.follow(renewal); }});
      recorder.report_deaths([&](const Death& death) {
        if (const auto sentence = obituaries.describe(death)) job_.listener.remark(*sentence);
      });
      if (child != nullptr)
        recorder.record(*child);
      else
        recorder.record(*job_.pid);
    } catch (const std::exception& error) {
      has_succeeded = false;
      job_.listener.fail(notice_of(error));
    }
    cutter.finish();
    return has_succeeded;
  }

  void warn_of_losses(const PeriodOutlets& outlets, const OtlpSender::Totals& totals) const {
    if (outlets.unsaved() != 0) {
      warn_({"{} not saved whole.", format_count(outlets.unsaved(), "period was", "periods were")});
    }
    if (totals.dropped != 0) {
      warn_({"in all, {} dropped unsent, with {}.",
             format_count(totals.dropped, "period was", "periods were"),
             format_count(totals.dropped_samples, "sample", "samples")});
    }
    if (totals.incomplete != 0) {
      warn_({"in all, {} sent only in part, without {}.",
             format_count(totals.incomplete, "period was", "periods were"),
             format_count(totals.missing_samples, "sample", "samples")});
    }
    if (totals.rejected_profiles != 0) {
      warn_({"in all, the backend rejected {}.",
             format_count(totals.rejected_profiles, "profile", "profiles")});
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
    }
    if (sender_) {
      const std::string mode =
          fmt::format("{}{}", name_of(job_.memory_mode.value_or(job_.sent_mode())),
                      info.heap && !job_.memory_mode ? " and memory" : "");
      text +=
          fmt::format("Sent {} to {}, with {}\n", format_count(totals.sent, "period", "periods"),
                      printable(sender_->settings().shown_url),
                      format_count(totals.sent_samples, fmt::format("{} sample", mode),
                                   fmt::format("{} samples", mode)));
    }
    return text;
  }

  const RecordJob& job_;
  const Tell& warn_;
  int64_t every_ns_;
  std::optional<OtlpSender> sender_;
  std::optional<RollingFolder> folder_;
};

}  // namespace

Outcome record_always_on(const RecordJob& job) { return AlwaysOn(job).run(); }

}  // namespace truestack
