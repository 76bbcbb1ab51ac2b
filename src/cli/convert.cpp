#include <fmt/core.h>

#include "base/error.h"
#include "cli/command.h"
#include "cli/formats.h"
#include "formats/collapsed/collapsed.h"
#include "formats/estimate.h"
#include "formats/losses.h"
#include "formats/naming.h"

namespace truestack {
namespace {

struct Arguments {
  std::vector<std::string> inputs;
  std::string output = "-";
  std::string format;
  std::optional<std::string> mode;
  std::optional<std::string> prefix;
};

RowPrefix parse_prefix(const std::optional<std::string>& text, const Format& format) {
  if (!text) return {};
  if (format.name != "collapsed") {
    throw Error(
        fmt::format("--prefix is for collapsed rows, not for {}. Leave it out.", format.name));
  }
  if (*text == "process" || *text == "thread") return {*text == "process", *text == "thread"};
  if (*text == "process,thread" || *text == "thread,process") return {true, true};
  throw Error(
      fmt::format("'{}' is not a prefix. Choose process, thread or process,thread.", *text));
}

// Only a format that marks suspended tasks may have them beside the threads.
std::optional<Mode> choose_mode(const Arguments& arguments, const Format& format) {
  if (arguments.mode) return parse_mode(*arguments.mode);
  return (format.keeps & kTasks) != 0 ? std::nullopt : std::optional(Mode::Wall);
}

int convert(const Arguments& arguments) {
  const Format& format = choose_output_format(arguments.format, arguments.output);
  const RowPrefix prefix = parse_prefix(arguments.prefix, format);
  const std::optional<Mode> mode = choose_mode(arguments, format);
  OutputFile output(arguments.output);
  refuse_binary_on_terminal(format, output);

  Profile profile;
  const auto writer = arguments.prefix ? make_prefixed_collapsed_writer(profile, output, prefix)
                                       : format.make_writer(profile, output);
  DetailWatcher watcher(*writer);
  const Timing timing = (format.keeps & kSampleTimes) != 0 ? Timing::Exact : Timing::Rough;
  read_profiles(arguments.inputs, profile, watcher, mode, timing);
  if (profile.call_graph && !format.holds_call_graphs) {
    estimate_samples(profile, watcher);
    profile.warnings.push_back(fmt::format(
        "the input has only caller-callee totals, so the stacks are an estimate, marked {}. Each "
        "function's self cost is exact.",
        kEstimatedMarker));
  }
  uint32_t kept = format.keeps;
  if (prefix.process) kept |= kProcesses;
  if (prefix.thread) kept |= kThreads | kThreadNames;
  if (auto losses = watcher.describe_losses(profile, format.name, kept)) {
    profile.warnings.push_back(std::move(*losses));
  }
  watcher.finish();
  output.publish();
  for (const std::string& warning : profile.warnings) print_warning(warning);
  return 0;
}

}  // namespace

Command convert_command() {
  auto arguments = std::make_shared<Arguments>();
  return {
      .name = "convert",
      .summary = "Write profiles in another format, merged into one",
      .examples =
          "  truestack convert app.truestack -o app.speedscope.json\n"
          "  truestack convert app.truestack -f collapsed --mode cpu | flamegraph.pl >cpu.svg\n"
          "  truestack convert worker-*.prof -o all.pstats\n",
      .options = {{"FILE", "", "The profiles to read, in any format; - is standard input",
                   &arguments->inputs, true},
                  {"-o,--output", "FILE", "Where to write (default: standard output)",
                   &arguments->output},
                  {"-f,--format", "FORMAT",
                   "The format, where the extension doesn't tell: " + writable_formats(),
                   &arguments->format},
                  {"--mode", "MODE",
                   "Keep only samples in this state: wall, cpu, gil, gil-wait, exception or tasks",
                   &arguments->mode},
                  {"--prefix", "WHAT",
                   "Start collapsed rows with: process, thread or process,thread",
                   &arguments->prefix}},
      .run = [arguments] { return convert(*arguments); },
  };
}

}  // namespace truestack
