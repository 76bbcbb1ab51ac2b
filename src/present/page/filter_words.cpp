#include "present/page/filter_words.h"

#include <fmt/core.h>

#include "present/text/spelling.h"

namespace truestack {

std::vector<std::string> word_filters(const Filter& filter, const TimeRange& range) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& lead, const std::vector<std::string>& names) {
    if (!names.empty()) words.push_back(lead + join(names, " or "));
  };
  add("only process ", filter.processes);
  add("only thread ", filter.threads);
  if (!range.is_everything()) {
    words.push_back(fmt::format("only from {} to {}", spell_time(range.from_ns.value_or(0)),
                                range.to_ns ? spell_time(*range.to_ns) : "the end"));
  }
  add("only stacks with ", filter.stacks.focus);
  add("without the frames of ", filter.stacks.hide);
  if (filter.stacks.fold_libraries) words.emplace_back("libraries folded");
  return words;
}

}  // namespace truestack
