#pragma once

#include <string>
#include <vector>

#include "present/text/terminal.h"
#include "present/top/dashboard.h"

namespace truestack {

// Exactly `height` lines, none wider than the terminal.
std::vector<std::string> render_dashboard(const Dashboard& dashboard, const Terminal& terminal,
                                          size_t height);

}  // namespace truestack
