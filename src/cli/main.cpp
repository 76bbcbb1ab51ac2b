#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <exception>
#include <iostream>
#include <type_traits>

#include "base/out_of_memory.h"
#include "cli/command.h"

namespace truestack {
namespace {

void add_option(CLI::App& app, const Option& option) {
  CLI::Option* added = std::visit(
      [&]<typename T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          return app.add_flag(option.names, *target, option.help);
        } else {
          return app.add_option(option.names, *target, option.help)->type_name(option.value_name);
        }
      },
      option.target);
  // A repeatable option takes one value each time, so that it doesn't swallow the files after it.
  if (option.names.starts_with('-')) added->allow_extra_args(false);
  if (option.help.empty()) added->group("");  // hides it: it is not for people
  added->required(option.required);
}

// If one of them was closed, a file that we open would take its place and get our messages.
void occupy_standard_descriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDONLY | O_CLOEXEC);
  }
}

std::string point_to_help(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  return ". See 'truestack " + (chosen.empty() ? "" : chosen[0]->get_name() + " ") + "--help'.";
}

int run(std::vector<std::string> arguments) {
  CLI::App app("A profiler for Python programs that shows the stack that was really there.",
               "truestack");
  app.set_version_flag("--version", "truestack " TRUESTACK_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Examples:\n"
      "  truestack record -o flames.html -- python app.py\n"
      "  truestack dump -p 1234\n"
      "  truestack report --help\n");
  std::vector commands{record_command(), count_command(),   dump_command(),
                       top_command(),    report_command(),  view_command(),
                       diff_command(),   convert_command(), doctor_command()};
  commands.push_back(completion_command(commands));
  for (const Command& command : commands) {
    CLI::App* parser = app.add_subcommand(command.name, command.summary);
    const std::string note =
        command.launched != nullptr ? "The program to run goes last, after --.\n\n" : "";
    parser->footer(note + "Examples:\n" + command.examples);
    for (const Option& option : command.options) add_option(*parser, option);
  }

  // What follows `--` belongs to the launched program, and no parser may touch it.
  const auto launcher = std::ranges::find_if(commands, [&](const Command& command) {
    return command.launched != nullptr && !arguments.empty() && arguments.front() == command.name;
  });
  if (const auto dashes = std::ranges::find(arguments, "--");
      launcher != commands.end() && dashes != arguments.end()) {
    launcher->launched->assign(dashes + 1, arguments.end());
    arguments.erase(dashes, arguments.end());
  }

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExtrasError&) {
    // CLI11's own message lists them backwards.
    std::vector<std::string> extras = app.remaining(true);
    for (const Command& command : commands) {
      if (command.explain_extra && !extras.empty() && app.got_subcommand(command.name))
        command.explain_extra(extras.front());
    }
    std::ranges::reverse(extras);
    const std::string message = CLI::ExtrasError(extras).what();
    print_error(message + (launcher == commands.end()
                               ? point_to_help(app)
                               : ". Put -- before the program to run; --help lists the options."));
    return kFailure;
  } catch (const CLI::ParseError& error) {
    print_error(error.what() + point_to_help(app));
    return kFailure;
  }
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  std::cerr << app.help();
  return kFailure;
}

}  // namespace
}  // namespace truestack

int main(int argc, char** argv) {
  truestack::occupy_standard_descriptors();
  std::set_new_handler([] { throw truestack::OutOfMemory(); });
  try {
    return truestack::run({argv + 1, argv + argc});
  } catch (const std::bad_alloc&) {
    truestack::print_error(truestack::OutOfMemory().what());
    return truestack::kFailure;
  } catch (const std::exception& error) {
    truestack::print_error(truestack::notice_of(error));
    return truestack::kFailure;
  }
}
