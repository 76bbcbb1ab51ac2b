#include "app/files/destination.h"
#include "app/files/saving.h"
#include "cli/options.h"

namespace truestack {
namespace {

struct ConvertArguments : Conversion {
  std::string output = "-";
  std::string format;
  std::optional<std::string> prefix;
};

RowPrefix parse_prefix(const std::optional<std::string>& text, const Format& format) {
  if (!text) return {};
  if (!format.takes_prefix)
    throw Error("--prefix is for collapsed rows, not for {}. Leave it out.", format.name);
  if (*text == "process" || *text == "thread") return {*text == "process", *text == "thread"};
  if (*text == "process,thread" || *text == "thread,process") return {true, true};
  throw Error("'{}' is not a prefix. Choose process, thread or process,thread.", *text);
}

int convert(ConvertArguments& arguments) {
  const Format& format = choose_output_format(arguments.format, arguments.output);
  arguments.options.prefix = parse_prefix(arguments.prefix, format);
  check_derived_output(arguments.output, format.is_lossless);
  return conclude(
      {.notes = convert_files(arguments, format, arguments.output, print_warning).notes});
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
      .options =
          {{"FILE", "", "The profiles to read, in any format; - is standard input",
            &arguments->inputs, true},
           {"-o,--output", "FILE", "Where to write (default: standard output)", &arguments->output},
           {"-f,--format", "FORMAT",
            "The format, where the extension doesn't tell: " + writable_formats(),
            &arguments->format},
           {"--mode", "MODE",
            "Keep only one of the modes of 'report', such as cpu or peak, or a column of the file",
            &arguments->mode},
           {"--prefix", "WHAT", "Start collapsed rows with: process, thread or process,thread",
            &arguments->prefix},
           no_source_option(arguments->options)},
      .run = [arguments] { return convert(*arguments); },
  };
}

}  // namespace truestack
