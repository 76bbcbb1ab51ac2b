#pragma once

#include <memory>
#include <vector>

#include "cli/command.h"
#include "cli/formats.h"
#include "page/page.h"

namespace truestack {

// --no-source, for every command that can write a page.
Option no_source_option(PageOptions& page);

// The format's writer. Only html has options.
std::unique_ptr<Sink> make_writer(const Format& format, Profile& profile, OutputFile& output,
                                  const PageOptions& page);

}  // namespace truestack
