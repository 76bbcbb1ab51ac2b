#include <fmt/core.h>

#include <cstdio>

#include "app/formats.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/conversion.h"
#include "cli/destination.h"
#include "cli/page_options.h"
#include "formats/collapsed/collapsed.h"
#include "formats/transform/losses.h"
#include "present/text/words.h"

namespace truestack {
namespace {

struct ConvertArguments {
  std::vector<std::string> inputs;
  std::string output = "-";
  std::string format;
  std::optional<std::string> mode;
  std::optional<std::string> prefix;
  PageOptions page;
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

int convert(const ConvertArguments& arguments) {
  const Format& format = choose_output_format(arguments.format, arguments.output);
  const RowPrefix prefix = parse_prefix(arguments.prefix, format);
  const std::optional<Mode> mode =
      arguments.mode ? parse_mode(*arguments.mode) : mode_held_by(format);
  // No other format can give a recording back.
  refuse_to_destroy(arguments.output, format.name == "truestack" ? format.name : kLossyOutput, {},
                    {});
  OutputFile output(arguments.output);
  refuse_binary_on_terminal(format, output);

  Profile profile;
  std::string note;
  PageOptions page = noting_source(arguments.page, note);
  page.title = join(arguments.inputs, " ");
  const auto writer = arguments.prefix ? make_prefixed_collapsed_writer(profile, output, prefix)
                                       : make_writer(format, profile, output, page);
  const Timing timing = (format.keeps & kSampleTimes) != 0 ? Timing::Exact : Timing::Rough;
  Format chosen = format;
  if (prefix.process) chosen.keeps |= kProcesses;
  if (prefix.thread) chosen.keeps |= kThreads | kThreadNames;
  write_converted(profile, chosen, *writer, [&](Sink& sink) {
    read_profiles(arguments.inputs, profile, sink, mode, timing);
  });
  publish(output);
  for (const std::string& warning : profile.warnings) print_warning(warning);
  std::fputs(note.c_str(), stderr);
  return 0;
}

}  // namespace

Command convert_command() {
  auto arguments = std::make_shared<ConvertArguments>();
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
                   &arguments->prefix},
                  no_source_option(arguments->page)},
      .run = [arguments] { return convert(*arguments); },
  };
}

}  // namespace truestack
