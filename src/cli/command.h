#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "app/listener.h"

namespace truestack {

constexpr int kGateFailed = 1;
constexpr int kFailure = 2;

struct Option {
  std::string names;       // "-o,--output"; a name without dashes is a positional argument
  std::string value_name;  // "FILE"
  std::string help;
  std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*> target;
  bool required = false;
};

// Commands describe their options as data, which keeps the slow CLI11 header to one file.
struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  std::function<int()> run;  // owns what the options point to; returns the exit status
  // If set, takes everything after `--`, unparsed.
  std::vector<std::string>* launched = nullptr;
  // If set, gets the first word that no option takes, and may throw a more helpful Error.
  std::function<void(const std::string&)> explain_extra;
};

Command completion_command(const std::vector<Command>& commands);
Command convert_command();
Command count_command();
Command diff_command();
Command doctor_command();
Command dump_command();
Command record_command();
Command report_command();
Command top_command();
Command view_command();

// On standard output. Throws Error.
void print_text(std::string_view text);
// One line on standard error. Text from a target or a file is safe to pass.
void print_error(const Notice& notice);
void print_warning(const Notice& notice);

// Prints all that it hears there.
Listener printer();

// Prints what there is to say at the end, and returns the exit status.
int conclude(const Outcome& outcome, bool is_quiet = false);

}  // namespace truestack
