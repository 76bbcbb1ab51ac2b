#include <fmt/core.h>

#include "present/findings/wording.h"

namespace truestack::wording {

void add_native_threads(const Wording& words, std::vector<Finding>& result) {
  const auto& threads = words.findings.native_threads;
  if (!threads || !words.matters(threads->total, threads->on_cpu) ||
      threads->total < kNotableShare * threads->on_cpu)
    return;
  const std::string share = spell_share(threads->total, threads->on_cpu);
  Finding finding{
      "native_threads",
      fmt::format("Native threads: {}, {} of the CPU time", words.amount(threads->total), share),
      {{{"share"}, {"on CPU", 1}}, "while this line waited"},
      {"These threads run no Python, so their time has no line of its own."},
      fmt::format("Threads that run no Python used {} of the CPU time", share)};
  for (const Place& place : first_of(threads->waits, words.rows)) {
    words.add_row(finding, place.frame,
                  {spell_share(place.weight, threads->total), words.number(place.weight)});
  }
  if (!threads->waits.empty()) {
    const Place& most = threads->waits.front();
    const std::string overlap =
        fmt::format("{} of that while {} waited", spell_share(most.weight, threads->total),
                    words.spell(most.frame));
    finding.headline += ", " + overlap;
    finding.sentences.push_back(
        fmt::format("Most likely {} gives them their work and waits for it: look at what it calls.",
                    words.spell(most.frame)));
  } else if (words.measure.mode != Mode::Wall) {
    finding.sentences.emplace_back(
        "A report of all samples, in mode wall, shows which lines waited meanwhile.");
  }
  finding.headline += ".";
  finding.leads = 4 * threads->total > threads->on_cpu;
  if (!threads->has_frames) {
    finding.sentences.emplace_back("'record --native' shows what they run.");
    // Otherwise that is the next step.
    if (!finding.leads) finding.headline += " " + finding.sentences.back();
  }
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
