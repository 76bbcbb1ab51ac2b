#include "formats/omissions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace truestack {
namespace {

// How readers say that a part of their file could not be read.
constexpr std::array<std::string_view, 6> kWordsOfLoss{" is cut off",
                                                       " or cut off",
                                                       " or was cut off",
                                                       " damaged",
                                                       " on, which were left out",
                                                       " neither a sample nor a frame"};

bool tells_of_loss(std::string warning, const std::string& name) {
  const size_t place = warning.find(name);
  if (place == std::string::npos) return false;
  warning.erase(place, name.size());
  return std::ranges::any_of(kWordsOfLoss, [&](std::string_view words) {
    return warning.find(words) != std::string::npos;
  });
}

}  // namespace

void gather_omissions(const std::string& name, Profile& profile) {
  std::vector<std::string>& omissions = profile.info.omissions;
  if (omissions.empty() && has_incomplete_marker(profile.stacks))
    omissions.emplace_back("a part was already missing when it was saved in another format.");
  const size_t saved = omissions.size();
  for (const std::string& warning : profile.warnings) {
    if (tells_of_loss(warning, name)) omissions.push_back(warning);
  }
  for (size_t i = 0; i < saved; ++i)
    profile.warnings.push_back(fmt::format("{} is incomplete: {}", name, omissions[i]));
}

void mark_incomplete(Profile& profile, std::string_view format) {
  Stacks& stacks = profile.stacks;
  if (profile.call_graph) {
    const FunctionId marker = stacks[stacks.marker(kIncompleteMarker)].function;
    std::vector<CallGraph::Node>& nodes = profile.call_graph->nodes;
    if (std::ranges::count(nodes, marker, &CallGraph::Node::function) == 0)
      nodes.push_back({marker});
  } else if (!has_incomplete_marker(stacks)) {
    profile.warnings.push_back(fmt::format(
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
