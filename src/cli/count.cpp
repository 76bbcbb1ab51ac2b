#include "app/count/count.h"

#include "cli/options.h"

namespace truestack {
namespace {

struct CountArguments : CountRequest {
  bool is_quiet = false;
};

int run_count(const CountArguments& arguments) {
  if (arguments.command.empty())
    throw Error("give a command, as in 'truestack count -- python app.py'.");
  return conclude(count(arguments, printer()), arguments.is_quiet);
}

}  // namespace

Command count_command() {
  auto arguments = std::make_shared<CountArguments>();
  return {
      .name = "count",
      .summary = "Count every call and bytecode instruction, exactly and repeatably",
      .examples =
          "  truestack count -- python app.py\n"
          "  truestack count -o app.callgrind -- python -m app\n"
          "  truestack count -o new.truestack -- pytest\n"
          "  truestack diff base.truestack new.truestack --fail-above 1%\n",
      .options = {{"-o,--output", "FILE", "Where to save (default: a new NAME.truestack)",
                   &arguments->save.path},
                  format_option(arguments->save.format_name),
                  {"--keep-randomness", "",
                   "Don't fix the hash seed or turn off address randomisation",
                   &arguments->keeps_randomness},
                  keep_root_option(arguments->keeps_root),
                  no_source_option(arguments->save.write),
                  {"-q,--quiet", "", "Print no summary", &arguments->is_quiet}},
      .run = [arguments] { return run_count(*arguments); },
      .launched = &arguments->command,
  };
}

}  // namespace truestack
