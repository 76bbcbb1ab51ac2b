#include <fmt/core.h>

#include <filesystem>
#include <memory>

#include "base/error.h"
#include "cli/options.h"
#include "dump/core.h"
#include "dump/live.h"
#include "native/elf/debuginfod.h"
#include "os/process/access.h"
#include "os/process/proc.h"
#include "os/process/tracer.h"
#include "present/json/dump_json.h"
#include "present/text/dump_text.h"

namespace truestack {
namespace {

struct DumpArguments {
  std::optional<std::string> pid;
  std::optional<std::string> core;
  std::vector<std::string> binaries;
  DumpOptions options;
  bool never_stops = false;
  bool json = false;
  bool shows_all = false;
};

void point_to_option(const std::string& word) {
  std::error_code ignored;
  if (std::filesystem::is_regular_file(word, ignored) || base_name(word).starts_with("core"))
    throw Error("a core file needs --core. Run: truestack dump --core {}",
                join_command({&word, 1}));
  if (parse_integer<pid_t>(word))
    throw Error("a process id needs -p. Run: truestack dump -p {}", word);
}

void check(const DumpArguments& arguments) {
  if (arguments.pid.has_value() == arguments.core.has_value())
    throw Error("dump takes either -p PID or --core FILE. See 'truestack dump --help'.");
  if (!arguments.core && !arguments.binaries.empty())
    throw Error("--binaries says where a core's program is. Add --core FILE.");
  const DumpOptions& options = arguments.options;
  if (options.stops && arguments.never_stops)
    throw Error("--stop and --no-stop contradict each other. Leave one out.");
  if (options.stops && arguments.core)
    throw Error("a core file has no thread to stop. Leave out --stop.");
  if (!options.native && (options.shows_plumbing || options.uses_debuginfod))
    throw Error("--show-plumbing and --debuginfod are about native frames. Add --native.");
  if (const auto obstacle = options.uses_debuginfod ? why_no_debuginfod() : std::nullopt)
    throw Error("--debuginfod can't be used: " + *obstacle);
  std::error_code ignored;
  for (const std::string& place : arguments.binaries) {
    if (!std::filesystem::exists(place, ignored))
      throw Error("--binaries {} doesn't exist.", place);
  }
  check_source_folders(options.source_folders);
}

int run_dump(const DumpArguments& arguments) {
  check(arguments);
  const DumpOptions& options = arguments.options;
  if (options.stops && !why_unstoppable(std::nullopt))
    print_warning(fmt::format("--stop has a risk: {}.", kRiskOfStops));
  const Dump dump = arguments.core ? dump_core(*arguments.core, arguments.binaries, options)
                                   : dump_process_tree(parse_pid(*arguments.pid), options);
  print_text(arguments.json ? dump_json(dump)
                            : dump_text(dump, Terminal::of(STDOUT_FILENO), arguments.shows_all));
  for (const std::string& warning : dump.warnings) print_warning(warning);
  if (dump.damage) throw Error(*dump.damage);
  return 0;
}

}  // namespace

Command dump_command() {
  auto arguments = std::make_shared<DumpArguments>();
  return {
      .name = "dump",
      .summary = "Say why a program hangs or crashed, and show every thread's stack",
      .examples =
          "  truestack dump -p 1234\n"
          "  truestack dump -p 1234 --native --tasks --locals\n"
          "  truestack dump --core core.1234 --binaries ./rootfs\n",
      .options =
          {
              {"-p,--pid", "PID", "Dump this process and its descendants", &arguments->pid},
              {"--core", "FILE", "Dump a core file, from the kernel or gcore", &arguments->core},

              {"--all", "", "Show every process, thread and frame; group and fold nothing",
               &arguments->shows_all},
              {"--locals", "", "Show each frame's variables", &arguments->options.locals},
              {"--native", "", "Add native frames", &arguments->options.native},
              {"--show-plumbing", "", "With --native: keep the interpreter's own call machinery",
               &arguments->options.shows_plumbing},
              {"--debuginfod", "", "With --native: download missing symbols from DEBUGINFOD_URLS",
               &arguments->options.uses_debuginfod},
              {"--tasks", "", "Add the tasks of asyncio and Trio, and greenlets",
               &arguments->options.tasks},
              {"--json", "", "Print JSON", &arguments->json},
              {"--stop", "", "Stop running threads for their native frames; can cut a call short",
               &arguments->options.stops},
              {"--no-stop", "", "Stop nothing, which is the default", &arguments->never_stops},
              {"--binaries", "PATH", "A core's program or library, or a folder or root with them",
               &arguments->binaries},
              {"--source-dir", "FOLDER", "Look here for source files that are gone or changed",
               &arguments->options.source_folders},
          },
      .run = [arguments] { return run_dump(*arguments); },
      .explain_extra = point_to_option,
  };
}

}  // namespace truestack
