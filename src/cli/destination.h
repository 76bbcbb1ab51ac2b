#pragma once

// Where a command that makes a profile saves it.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "app/formats.h"

namespace truestack {

// `name` with the format's extension, unless there is a `path`.
Destination choose_destination(const std::optional<std::string>& path, const std::string& name,
                               const Format& format);

// Publishes it, with a warning if that took another name.
void publish(OutputFile& output);

// The format that -f or the extension of -o tells, and otherwise truestack.
const Format& choose_saved_format(const std::string& name, const std::optional<std::string>& path);

// Throws Error: standard output belongs to a launched command.
void refuse_standard_output(const std::optional<std::string>& path);

// In place of a format's name, for an output that must not replace a recording.
constexpr std::string_view kLossyOutput = "text";

// Throws Error if `path` is a program, or a file that the command or the running process names.
// Where neither `format_name` nor an extension says that it is a profile, it must be one.
void refuse_to_destroy(const std::optional<std::string>& path, std::string_view format_name,
                       const std::vector<std::string>& command, std::optional<pid_t> pid);

// Makes a failed write an error that we can report, not a signal that ends us. A command that is
// launched afterwards would inherit that.
void survive_failed_writes();

// The script or module that is run, or else the program.
std::string name_of_command(const std::vector<std::string>& command);

}  // namespace truestack
