#pragma once

#include <string>
#include <vector>

#include "analysis/selection.h"
#include "base/json_writer.h"
#include "page/code_tables.h"

namespace truestack {

// Adds the source of the frames that `code` has numbered to an open array: the user's own files
// whole, and of libraries what surrounds the sampled lines. Returns how many files found no room.
size_t write_sources(const Selection& selection, const std::vector<std::string>& folders,
                     CodeTables& code, JsonWriter& json);

}  // namespace truestack
