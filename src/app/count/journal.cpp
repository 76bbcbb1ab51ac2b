#include "app/count/journal.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "agent/loader/bare.h"
#include "agent/loader/journal.h"
#include "base/text.h"

namespace truestack {
namespace {

using loader::Cause;
using loader::Journal;

std::string explain(Cause cause, const std::string& text) {
  switch (cause) {
    case Cause::Refused:
      return text;
    case Cause::Static:
      return fmt::format("{} is statically linked. Use a Python that is linked dynamically.", text);
    case Cause::Foreign:
      return fmt::format("{} is built for another processor than truestack.", text);
    case Cause::Privileged:
      return fmt::format(
          "{} runs with other privileges than its caller, so it takes no preloaded library. Put "
          "'truestack count --' after it.",
          text);
    case Cause::OutOfReach:
      return fmt::format(
          "{} was started where truestack's temporary folder can't be reached, as after chroot. "
          "Set TMPDIR to a folder that has the same path there.",
          text);
    case Cause::OtherLibc:
      return fmt::format(
          "{} could not load the counter, which is for another C library. Install truestack with "
          "that Python's pip.",
          text);
    case Cause::OtherPython:
      return fmt::format("{} is not CPython 3.10 or later, which counting needs.", text);
    case Cause::LoadedLate:
      return fmt::format("{} loaded Python with dlopen. Link it to libpython instead.", text);
    case Cause::PyPy:
      return fmt::format(
          "{} is PyPy, and counting needs CPython. To sample it, use vmprof, whose files "
          "'truestack report' opens.",
          text);
    case Cause::PyInstaller:
      return fmt::format(
          "{} was made by PyInstaller, which loads Python too late for the counter. Count the "
          "script that it was made from, or sample it with 'truestack record'.",
          text);
    case Cause::Nested:
      return "it ran under another truestack, and a process takes the agent of only one.";
    default:
      return "it ended before it had said why.";
  }
}

}  // namespace

JournalContents read_journal(const std::string& path) {
  const auto journal = std::make_unique<Journal>();
  if (loader::File(AT_FDCWD, path.c_str(), O_RDONLY).read(journal.get(), sizeof(Journal), 0) !=
      sizeof(Journal)) {
    return {{"the command removed a temporary file of truestack's. Set TMPDIR to another folder."}};
  }
  JournalContents contents;
  for (size_t i = 0; i < std::min<uint64_t>(journal->notes_made, journal->notes.size()); ++i) {
    const auto& [cause, text] = journal->notes[i];
    std::string sentence =
        explain(cause, valid_utf8({text.data(), strnlen(text.data(), text.size())}));
    if (std::ranges::count(contents.causes, sentence) == 0)
      contents.causes.push_back(std::move(sentence));
  }
  if (journal->notes_made > journal->notes.size())
    contents.causes.emplace_back("there are more causes than can be listed.");
  for (const auto& [pid, signal] : journal->deaths) {
    if (pid != 0) contents.deaths[pid] = signal;
  }
  return contents;
}

}  // namespace truestack
