#pragma once

#include <string>

namespace truestack {

// Opens a file with $BROWSER or the desktop's choice, and doesn't wait for it to be closed.
// Throws Error.
void open_in_browser(const std::string& path);

}  // namespace truestack
