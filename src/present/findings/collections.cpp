#include <fmt/core.h>

#include "present/findings/wording.h"

namespace truestack::wording {

void add_collections(const Wording& words, std::vector<Finding>& result) {
  const double total = sum_of(words.findings.collections);
  if (!words.matters(total, words.findings.busy) || total < kNotableShare * words.findings.busy)
    return;
  Finding finding{"gc",
                  fmt::format("Garbage collection: {}, {} of the busy time", words.amount(total),
                              spell_share(total, words.findings.busy)),
                  {{{"share"}, {"time", 1}}, "set off by"}};
  for (const Place& place : words.shown(words.findings.collections))
    words.add_row(finding, place.frame,
                  {spell_share(place.weight, total), words.number(place.weight)});
  if (total >= 2 * kNotableShare * words.findings.busy) {
    finding.headline = fmt::format("Garbage collection took {}, {} of the busy time.",
                                   words.amount(total), spell_share(total, words.findings.busy));
    finding.leads = 4 * total > words.findings.busy;
  }
  finding.sentences = {
      fmt::format("{} sets off the most.", words.spell(words.findings.collections.front().frame)),
      "Unless it calls gc.collect(), it does so by making many objects: make fewer, or see "
      "gc.freeze() and gc.set_threshold()."};
  result.push_back(std::move(finding));
}

}  // namespace truestack::wording
