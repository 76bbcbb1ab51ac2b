#pragma once

#include <string>

#include "present/terminal.h"
#include "profile/dump.h"

namespace truestack {

std::string dump_text(const Dump& dump, const Terminal& terminal);

// "SIGSEGV"
std::string signal_name(int number);

}  // namespace truestack
