#pragma once

// record --every and --otlp: a recording that is saved and sent period by period.

#include <optional>
#include <string>
#include <vector>

#include "app/formats.h"
#include "cli/command.h"
#include "cli/page_options.h"
#include "cli/sampling_options.h"

namespace truestack {

struct AlwaysOnOptions {
  std::optional<std::string> every;
  std::optional<std::string> keep;
  std::optional<std::string> otlp;

  void add_to(std::vector<Option>& options);
  bool is_chosen() const { return every || keep || otlp; }
  std::string_view default_rate() const { return is_chosen() ? "100" : kDefaultRate; }
};

struct AlwaysOnJob : SamplingPlan {
  std::vector<std::string> command;  // to launch, if there is no pid
  std::optional<std::string> folder;
  const Format* format = nullptr;
  PageOptions page;
  std::vector<std::string> warnings;  // that are known beforehand
  bool is_quiet = false;

  // Backends want CPU time, and Elastic refuses all else.
  Mode sent_mode() const { return is_mode_chosen ? mode : Mode::Cpu; }
};

// Returns the exit status. Throws Error before the target is touched.
int record_always_on(const AlwaysOnOptions& chosen, const AlwaysOnJob& job);

}  // namespace truestack
