#pragma once

// Where a command that makes a profile saves it.

#include <optional>
#include <string>
#include <vector>

#include "cli/formats.h"

namespace truestack {

// The format that -f or the extension of -o tells, and otherwise truestack.
const Format& choose_saved_format(const std::string& name, const std::optional<std::string>& path);

// Throws Error: standard output belongs to a launched command.
void refuse_standard_output(const std::optional<std::string>& path);

// Makes a failed write an error that we can report, not a signal that ends us. A command that is
// launched afterwards would inherit that.
void survive_failed_writes();

// The script or module that is run, or else the program.
std::string name_of_command(const std::vector<std::string>& command);

// `name` with the format's extension, and with a number if that file exists.
std::string unused_path(const std::string& name, const Format& format);

}  // namespace truestack
