#pragma once

#include <string>

#include "model/dump.h"

namespace truestack {

std::string dump_json(const Dump& dump);

}  // namespace truestack
