#include <fmt/core.h>

#include "analysis/code/plumbing.h"
#include "base/quantity.h"
#include "present/findings/wording.h"
#include "present/text/quality.h"

namespace truestack::wording {
namespace {

// Any short program misses a little as it starts and ends.
bool is_long_enough(const Wording& words, double weight) {
  constexpr double kFewestPeriods = 10;
  return weight >= kFewestPeriods && words.measure.nanoseconds() &&
         words.lasts(weight, 100 * kMillisecond);
}

// A lower rate wins back lost ticks, but not the time of runs too short for any sample.
bool is_mostly_lost_ticks(const Info& info, const Coverage& coverage) {
  return static_cast<double>(info.quality.lost.value_or(0)) >= coverage.unseen() / 2;
}

std::string remedy_for_losses(const Info& info, const Coverage& coverage) {
  if (info.engine == "bpf") return is_mostly_lost_ticks(info, coverage) ? "Lower -r." : "";
  if (info.engine == "timer") return "Where it is allowed, --engine bpf sees more.";
  return "Where 'truestack doctor' offers them, timer, by launching the program, and bpf see more.";
}

}  // namespace

void add_losses(const Wording& words, std::vector<Finding>& result) {
  constexpr double kDistortingShare = 0.1;
  const Info& info = words.profile.info;
  const Coverage& coverage = words.findings.coverage;
  if (info.engine.empty() || coverage.loss_share < kDistortingShare ||
      !is_long_enough(words, coverage.unseen()))
    return;
  Finding finding{.kind = "lost", .leads = true};
  if (coverage.missed > 0 && coverage.missed >= kDistortingShare * coverage.on_cpu) {
    const std::string share = spell_share(coverage.missed, coverage.on_cpu);
    finding.title =
        fmt::format("Lost samples: {}, {} of the CPU time", words.amount(coverage.missed), share);
    finding.sentences = {"The kernel counted this time, but no sample saw what ran.",
                         "It is in the total as [missed], and the functions' times are too low."};
    finding.headline = fmt::format(
        "No sample saw {} of the CPU time, so the functions' times are too low.", share);
  } else {
    const std::string share = spell_loss(info, coverage);
    finding.title = fmt::format("Lost samples: {} of those of the threads that ran", share);
    finding.sentences = {
        "The sampler could not keep up, so the times of those threads are too low."};
    finding.headline = fmt::format(
        "Threads that ran lost {} of their samples, so their times are too low.", share);
  }
  if (std::string remedy = remedy_for_losses(info, coverage); !remedy.empty())
    finding.headline += " " + finding.sentences.emplace_back(std::move(remedy));
  result.push_back(std::move(finding));
}

void add_frameless_time(const Wording& words, std::vector<Finding>& result) {
  constexpr double kPuzzlingShare = 0.2;
  const Coverage& coverage = words.findings.coverage;
  if (coverage.frameless < kPuzzlingShare * coverage.on_cpu ||
      !is_long_enough(words, coverage.frameless))
    return;
  const std::string share = spell_share(coverage.frameless, coverage.on_cpu);
  Finding finding{
      .kind = "no_python_frame",
      .title = fmt::format("No Python frame: {}, {} of the CPU time",
                           words.amount(coverage.frameless), share),
      .sentences = {"No Python code was running: an interpreter was starting or exiting, or the "
                    "process was another program."},
      .headline = fmt::format("{} of the CPU time was outside Python code.", share)};
  if (words.has_several_processes) {
    finding.headline += " " + finding.sentences.emplace_back("'report --by process' shows where.");
  } else if (!has_plumbing(words.profile)) {
    finding.headline += " " + finding.sentences.emplace_back("'record --native' shows what ran.");
  }
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
