#include <fmt/core.h>

#include "base/text.h"
#include "present/findings/wording.h"

namespace truestack::wording {

void add_imports(const Wording& words, const Overview& overview, std::vector<Finding>& result) {
  constexpr double kDominantShare = 0.25;
  constexpr size_t kMostNamed = 3;
  const auto& [total, modules] = overview.imports;
  const double whole = overview.active.total;
  if (!words.matters(total, whole) || total < kDominantShare * whole || modules.empty() ||
      !words.lasts(total, kNoticeableNs))
    return;
  Finding finding{
      "imports",
      fmt::format("Imports: {}, {} of the total", words.amount(total), spell_share(total, whole)),
      {{{"share"}, {title_of_amounts(words.measure), 1}}, "import, and the line that asks for it"}};
  std::vector<std::string> largest;
  for (const Imports::Module& module : first_of(modules, words.rows)) {
    if (module.weight < kSmallestShare * whole) break;
    const bool has_line = module.importer != FrameId::None;
    finding.table.add_row(
        {spell_share(module.weight, whole), words.number(module.weight)},
        {printable(module.name), has_line ? spell_line(words.stacks, module.importer) : ""},
        words.stacks[module.importer].function);
    if (largest.size() < kMostNamed)
      largest.push_back(fmt::format("{} {}", printable(module.name), words.number(module.weight)));
  }
  // A server or a test suite pays for them once, and not with each job.
  finding.leads = 2 * total > whole && overview.entries.size() < 2 && overview.loop_time == 0;
  finding.adds_nothing = true;
  finding.headline = fmt::format("Imports took {} of the total{}{}.", spell_share(total, whole),
                                 largest.empty() ? "" : ": ", join(largest, ", "));
  finding.sentences = {"Import what is slow and seldom needed in the function that uses it."};
  if (finding.leads) finding.headline += " " + finding.sentences[0];
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
