#pragma once

#include <string>

#include "present/dump_source.h"

namespace truestack {

std::string dump_json(const Dump& dump, DumpSource& source);

}  // namespace truestack
