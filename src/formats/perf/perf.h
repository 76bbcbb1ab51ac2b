#pragma once

#include <string_view>

#include "formats/io/input.h"
#include "model/profile.h"
#include "model/sink.h"

namespace truestack {

// `perf record`'s file, also piped or compressed. Names come from this machine's files.
bool looks_like_perf_data(std::string_view start);
void read_perf_data(Input& input, Profile& profile, Sink& sink);

// The text of `perf script`.
bool looks_like_perf_script(std::string_view start);
void read_perf_script(Input& input, Profile& profile, Sink& sink);

// The text of `perf report --stdio`, or of our `report --graph`, as a call graph.
bool looks_like_perf_report(std::string_view start);
void read_perf_report(Input& input, Profile& profile, Sink& sink);

}  // namespace truestack
