#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "record/session.h"

namespace truestack {

constexpr std::string_view kDefaultRate = "1000";

// What to sample and how, as settled before the target is touched.
struct SamplingPlan {
  std::optional<pid_t> pid;  // nothing for a command that is still to be launched
  RecordOptions options;
  Mode mode = Mode::Wall;
  bool keeps_root = false;
  bool is_mode_chosen = false;
  std::string name;  // for a file, if the user gives none

  // Checks the right to sample, and settles --engine. Returns a line for the summary. Throws Error,
  // or warns of a fallback.
  std::string take_engine(const std::string& engine);

  // Makes `options.source`. Unless it `reads`, that only notes whose the processes are.
  void keep_source(bool reads, bool is_endless = false);
};

// The options of every command that samples a live program.
struct SamplingOptions {
  std::optional<std::string> pid;
  std::vector<std::string> command;
  std::optional<std::string> rate;
  std::optional<std::string> duration;
  std::string engine = "auto";
  std::optional<std::string> mode;
  bool opcodes = false;
  bool tasks = false;
  bool native = false;
  bool debuginfod = false;
  bool keeps_root = false;

  // All but --mode, which means something else to each command.
  void add_to(Command& parent, std::string_view default_rates = kDefaultRate);

  // `verb` is the command's name. Throws Error.
  SamplingPlan plan(std::string_view verb, std::string_view default_rate = kDefaultRate) const;
};

}  // namespace truestack
