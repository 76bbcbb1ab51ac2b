#pragma once

#include <memory>
#include <vector>

#include "app/formats.h"
#include "cli/command.h"
#include "present/page/page.h"

namespace truestack {

// --no-source, for every command that can save source.
Option no_source_option(PageOptions& page);

// The format's writer, with the options that apply to it.
std::unique_ptr<Sink> make_writer(const Format& format, Profile& profile, OutputFile& output,
                                  const PageOptions& page);

// Makes a page that takes source put a line that says so in `note`.
PageOptions noting_source(PageOptions page, std::string& note);

}  // namespace truestack
