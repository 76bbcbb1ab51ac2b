#pragma once

// Where a profile or a report is saved. All these functions throw Error.

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "app/formats.h"
#include "app/listener.h"

namespace truestack {

// For a profile that is being made, as the user wrote it.
struct SaveOptions {
  std::optional<std::string> path;
  std::string format_name;
  WriteOptions write;

  // The one that the name or the path's extension tells, and otherwise truestack.
  const Format& format() const;
  bool keeps_source() const { return format().holds_source && !write.page.omits_source; }

  // Without a path, `name` with the format's extension.
  Destination destination(const std::string& name) const;

  // Standard output belongs to a launched `command`, and nothing of the target's may be replaced.
  void check_against(const std::vector<std::string>& command, std::optional<pid_t> pid) const;
};

// For an output that is made from profiles. Unless it `is_lossless`, it may not replace a
// recording.
void check_derived_output(const std::string& path, bool is_lossless = false);

void refuse_binary_on_terminal(const Format& format, const OutputFile& output);

// Publishes it, with a warning if that took another name.
void publish(OutputFile& output, const Tell& warn);

// Makes a failed write an error that we can report, not a signal that ends us. A command that is
// launched afterwards would inherit that.
void survive_failed_writes();

// The script or module that is run, or else the program.
std::string name_of_command(const std::vector<std::string>& command);

}  // namespace truestack
