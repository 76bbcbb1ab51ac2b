#pragma once

#include <optional>
#include <string>
#include <vector>

#include "app/listener.h"
#include "model/mode.h"
#include "record/session.h"

namespace truestack {

class AgentFolder;
class Invitation;

constexpr std::string_view kDefaultRate = "1000";
constexpr std::string_view kDefaultMemoryGap = "50kB";

// What to sample and how, as the user wrote it. It has either a pid or a command.
struct SamplingOptions {
  std::optional<std::string> pid;
  std::vector<std::string> command;
  std::optional<std::string> rate;
  std::optional<std::string> duration;
  std::string engine = "auto";
  std::optional<std::string> mode;
  std::optional<std::string> memory_gap;
  bool memory = false;
  bool opcodes = false;
  bool tasks = false;
  bool native = false;
  bool debuginfod = false;
  bool keeps_root = false;
};

// The same, as settled before the target is touched. Every method throws Error.
struct SamplingPlan {
  explicit SamplingPlan(const SamplingOptions& given, std::string_view default_rate = kDefaultRate);

  // Checks the right to sample, and settles the engine. Where a command gets the agent, it changes
  // our environment to the one that the command must be started with. `pid` may be that of a host.
  void take_engine(const std::string& engine, const Tell& warn, bool is_hosted = false);

  // Makes `options.source`. Unless it `reads`, that only notes whose the processes are.
  void keep_source(bool reads, bool is_endless = false);

  std::optional<pid_t> pid;  // nothing for a command that is still to be launched
  RecordOptions options;
  Mode mode = Mode::Wall;           // of time
  std::optional<Mode> memory_mode;  // that was asked for, which discards nothing
  std::string name;                 // for a file, if the user gives none

 private:
  void choose_engine(const std::string& engine, const Tell& warn, bool is_hosted);
  void take_memory(const Tell& warn, bool is_hosted);

  // Each returns the obstacle, if there is one.
  std::optional<Notice> take_bpf(bool is_hosted);
  std::optional<Notice> take_timer(bool is_hosted);
  std::optional<Notice> send_agent(bool has_timer, bool is_hosted);

  std::vector<std::string> command_;
  std::shared_ptr<AgentFolder> agent_folder_;
  std::shared_ptr<Invitation> invitation_;  // goes first
};

// A thread's id stands for its process. Throws Error.
pid_t parse_pid(std::string_view text);

}  // namespace truestack
