#include "analysis/selection/census.h"

#include <gtest/gtest.h>

namespace truestack {
namespace {

// Of one process that has run these programs in turn, each with a weight.
std::string command_after(const std::vector<std::pair<std::string, double>>& programs) {
  Profile profile;
  Tally tally;
  for (const auto& [command, weight] : programs) {
    const ProcessId process = profile.processes.add({.pid = 7});
    profile.processes[process].command = profile.stacks.intern(command);
    if (command == "python")
      profile.processes[process].python_version = profile.stacks.intern("3.13.1");
    tally.add_sample({.weight = weight, .thread = profile.threads.add({process, 7})});
  }
  const Census census = take_census(profile, tally.rows(), tally.memory());
  return std::string(profile.stacks[census.processes.at(0).process.command]);
}

TEST(Census, AProcessIsNamedForPythonUnlessALaterProgramOutweighsIt) {
  EXPECT_EQ(command_after({{"sh", 100}, {"python", 1}}), "python");
  EXPECT_EQ(command_after({{"python", 100}, {"sh", 1}}), "python");
  EXPECT_EQ(command_after({{"python", 1}, {"sh", 100}}), "sh");
}

}  // namespace
}  // namespace truestack
