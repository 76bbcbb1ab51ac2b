#include "app/recording/record.h"

#include "cli/options.h"

namespace truestack {
namespace {

int run_record(const RecordRequest& request) {
  check_target(request.sampling, "record");
  if (request.host.is_hosted) return record_for_host(request) ? 0 : kFailure;
  return conclude(record(request, printer()), request.is_quiet);
}

}  // namespace

Command record_command() {
  auto arguments = std::make_shared<RecordRequest>();
  Command command{
      .name = "record",
      .summary = "Sample a Python program and its descendants",
      .examples =
          "  truestack record -- python app.py\n"
          "  truestack record -p 1234 -d 30s -o server.truestack\n"
          "  truestack record --mode cpu -f collapsed -o stacks.txt -- pytest\n"
          "  truestack record -p 1234 --every 60s -o profiles --otlp http://collector:4318\n",
      .options =
          {
              {"-o,--output", "FILE", "Where to save (default: a new NAME.truestack)",
               &arguments->save.path},
              format_option(arguments->save.format_name),
              {"--mode", "MODE",
               "Keep only cpu, gil, gil-wait, exception or tasks; or peak, held, allocated, growth",
               &arguments->sampling.mode},
              no_source_option(arguments->save.write),
              {"-q,--quiet", "", "Print no summary", &arguments->is_quiet},
              {"--every", "TIME", "Start a new file in the folder -o after each 60s, 10m",
               &arguments->always_on.every},
              {"--keep", "SIZE", "Delete the oldest of those files beyond 500MB (default: 1GB)",
               &arguments->always_on.keep},
              {"--otlp", "URL",
               "Send cpu (or --mode) profiles to OpenTelemetry; 'env' takes OTEL_*'s URL",
               &arguments->always_on.otlp},
              {"--hosted", "", "", &arguments->host.is_hosted},
              {"--host-file", "FILE", "", &arguments->host.own_files},
              {"--host-wrapper", "FILE", "", &arguments->host.wrappers},
              {"--host-width", "COLUMNS", "", &arguments->host.width},
              {"--cell-thread", "TID", "", &arguments->host.cell.thread},
              {"--cell-title", "TEXT", "", &arguments->host.cell.title},
              {"--cell-runner", "FILE", "", &arguments->host.cell.runner},
          },
      .run = [arguments] { return run_record(*arguments); },
  };
  add_sampling_options(command, arguments->sampling, "1000; 100 with --every, --otlp");
  return command;
}

}  // namespace truestack
