#pragma once

#include <functional>
#include <optional>

#include "app/formats.h"
#include "app/listener.h"

namespace truestack {

// Says that a page holds source from so many `files`, or without a number that several pages do.
Notice source_note(std::optional<size_t> files);

// The format's writer, which keeps that note in `notes` if it applies. Throws Error.
std::unique_ptr<Sink> open_writer(const Format& format, Profile& profile, OutputFile& output,
                                  WriteOptions options, std::vector<Notice>& notes);

using Producer = std::function<void(Sink&)>;

// Writes what `produce` streams. What the format can't hold as it is gets estimated or left out,
// and is named in the profile's warnings. Returns the notes.
std::vector<Notice> write_profile(const Format& format, Profile& profile, OutputFile& output,
                                  const WriteOptions& options, const Producer& produce);

// The same; then it publishes the file and tells all the profile's warnings.
Outcome save_profile(const Format& format, Profile& profile, OutputFile& output,
                     const WriteOptions& options, const Producer& produce, const Tell& warn);

struct Conversion {
  std::vector<std::string> inputs;
  std::optional<std::string> mode;
  bool with_tasks = false;  // also if the mode is wall
  bool with_heap = false;   // whatever the mode, which then only says what to open in
  WriteOptions options;
};

// Merges files into one.
Outcome convert_files(Conversion conversion, const Format& format, const Destination& destination,
                      const Tell& warn);

}  // namespace truestack
