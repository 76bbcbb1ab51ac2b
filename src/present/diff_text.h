#pragma once

#include <array>
#include <string>

#include "analysis/comparison.h"
#include "present/report_text.h"

namespace truestack {

// `names` are those of the two inputs.
std::string render_comparison(const Comparison& comparison, const std::array<std::string, 2>& names,
                              const Listing& listing, const Terminal& terminal);

// Why the gate passed or failed, in sentences.
std::vector<std::string> describe_gate(const Comparison& comparison, const Gate& gate,
                                       const GateResult& result);

}  // namespace truestack
