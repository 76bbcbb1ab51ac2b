#pragma once

#include <string>

#include "analysis/diff/comparison.h"
#include "present/text/report_text.h"

namespace truestack {

// For a pull request, in GitHub's dialect. Text from a profile can't become markup or a mention.
std::string render_comparison_as_markdown(const Comparison& comparison, const Gate& gate,
                                          const GateResult& result, const Listing& listing);

}  // namespace truestack
