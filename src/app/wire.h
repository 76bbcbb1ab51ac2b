#pragma once

// What the Python package is told, by the C interface and by the process that records it.
// python/truestack/_errors.py and _recording.py read this.

#include <fmt/core.h>

#include <string>

#include "base/error.h"
#include "base/text.h"

namespace truestack {

// From the recording process: one byte, and from Warning on a line after it.
enum class HostSignal : char {
  NeedsAdmission = 1,  // the host answers with any byte, once it has tried
  HasStarted,
  Warning,
  Failure,
  Summary,
  HasSaved,     // the path, in hex digits
  OffersAgent,  // its folder. The host answers with a byte that is 0 unless the timer runs
};

// A line of fields between tabs: a text, then each remedy's action, setting and value with the text
// after it. It is not JSON, whose module a program that is out of descriptors could not import.
inline std::string as_line(const Notice& notice) {
  std::string line = printable(notice.texts().front());
  for (size_t i = 1; const auto& [action, name, value] : notice.remedies()) {
    line += fmt::format("\t{}\t{}\t{}\t{}", static_cast<int>(action), name, printable(value),
                        printable(notice.texts()[i++]));
  }
  return line + '\n';
}

}  // namespace truestack
