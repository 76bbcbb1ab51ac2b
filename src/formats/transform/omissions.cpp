#include "formats/transform/omissions.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace truestack {

void note_damage(Profile& profile, std::string sentence) {
  profile.info.omissions.push_back(sentence);
  profile.warnings.emplace_back(std::move(sentence));
}

void StrayLines::tell(Profile& profile, std::string sentence) const {
  if (is_damage_)
    note_damage(profile, std::move(sentence));
  else
    profile.warnings.emplace_back(std::move(sentence));
}

void gather_omissions(const std::string& name, Profile& profile) {
  std::vector<std::string>& omissions = profile.info.omissions;
  if (omissions.empty() && has_incomplete_marker(profile.stacks))
    omissions.emplace_back("a part was already missing when it was saved in another format.");
  const std::set<std::string> told(profile.warnings.begin(), profile.warnings.end());
  for (const std::string& death : profile.info.deaths)
    profile.warnings.emplace_back(fmt::format("in {}, {}", name, death));
  for (const std::string& omission : omissions) {
    if (!told.contains(omission))
      profile.warnings.emplace_back(fmt::format("{} is incomplete: {}", name, omission));
  }
}

void mark_incomplete(Profile& profile, std::string_view format) {
  Stacks& stacks = profile.stacks;
  if (profile.call_graph) {
    const FunctionId marker = stacks[stacks.marker(kIncompleteMarker)].function;
    std::vector<CallGraph::Node>& nodes = profile.call_graph->nodes;
    if (std::ranges::count(nodes, marker, &CallGraph::Node::function) == 0)
      nodes.push_back({marker});
  } else if (!has_incomplete_marker(stacks)) {
    profile.warnings.emplace_back(fmt::format(
        "{} doesn't keep that the profile is incomplete, so don't gate on this file.", format));
  }
}

bool has_incomplete_marker(const Stacks& stacks) {
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    if (stacks[stacks[FunctionId{i}].name] == kIncompleteMarker) return true;
  }
  return false;
}

}  // namespace truestack
