#pragma once

#include <string>
#include <vector>

#include "analysis/selection/selection.h"
#include "base/json_writer.h"
#include "present/page/code_tables.h"

namespace truestack {

struct WrittenSources {
  size_t files = 0;
  size_t left_out = 0;  // for lack of room
};

// Adds the source of the frames that `code` has numbered to an open array.
WrittenSources write_sources(const Selection& selection, const std::vector<std::string>& folders,
                             CodeTables& code, JsonWriter& json);

}  // namespace truestack
