#pragma once

#include <string>

#include "model/dump.h"
#include "present/text/terminal.h"

namespace truestack {

// The verdicts, and then the stacks. Unless it `shows_all`, what is equal is shown once, and what
// is inside libraries is folded.
std::string dump_text(const Dump& dump, const Terminal& terminal, bool shows_all);

// "SIGSEGV"
std::string signal_name(int number);

}  // namespace truestack
