#pragma once

#include <string>

#include "model/dump.h"
#include "present/text/terminal.h"

namespace truestack {

std::string dump_text(const Dump& dump, const Terminal& terminal);

// "SIGSEGV"
std::string signal_name(int number);

}  // namespace truestack
