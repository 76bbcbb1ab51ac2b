#pragma once

#include <string>

#include "model/dump_index.h"

namespace truestack {

// Why it happened, as far as that is known, and what to do. It may be empty.
std::string advice_on(const Dump& dump, const DumpIndex& index, const DumpVerdict& verdict);

}  // namespace truestack
