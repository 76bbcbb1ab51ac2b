#pragma once

#include <string>

#include "present/dump_source.h"
#include "present/terminal.h"

namespace truestack {

std::string dump_text(const Dump& dump, DumpSource& source, const Terminal& terminal);

// "SIGSEGV"
std::string signal_name(int number);

}  // namespace truestack
