#pragma once

// The files of viewer/, which cmake/viewer.cmake turns into these.

#include <string_view>

namespace truestack {

extern const std::string_view kViewerStyle;
extern const std::string_view kViewerScript;
extern const std::string_view kViewerScriptSha256;  // as bytes

}  // namespace truestack
