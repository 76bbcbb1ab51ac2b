#pragma once

#include <optional>
#include <string>

namespace truestack {

// Debug files from the servers in DEBUGINFOD_URLS. The client library brings curl and TLS along, so
// it is loaded only on request.

// Why nothing can be fetched, with the remedy.
std::optional<std::string> why_no_debuginfod();

// The path of the file in the client's cache; empty if no server has it. This can take minutes.
std::string fetch_debug_file(const std::string& build_id);

}  // namespace truestack
