#pragma once

#include "present/dump/thread_words.h"
#include "present/text/terminal.h"

namespace truestack {

// Unless it `shows_all`, it leaves out steps so as to fit the first 15 lines of a terminal.
std::string verdict_text(const Dump& dump, const ThreadWords& threads, const DumpVerdict& verdict,
                         const Terminal& terminal, bool shows_all);

}  // namespace truestack
