#pragma once

// What the processes of a count tell the truestack that launched it. It is a file that has its
// room from the start and that each process maps, so a full disk can't keep anything out of it.
// Any of those processes may write anything here: nothing in it steers another process.

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>

namespace truestack::loader {

// The variable names a folder with a count's journal and defaults, or with the timer's settings and
// socket. The libraries are in its parent.
constexpr const char* kFolderVariable = "TRUESTACK_AGENT_FOLDER";
constexpr const char* kJournalName = "journal";
constexpr const char* kDefaultsName = "defaults";  // NAME=VALUE\0 for children that lack NAME
constexpr const char* kLoaderName = "libtruestack_loader.so";
constexpr const char* kCounterName = "libtruestack_counter.so";

// Why Python code ran unseen.
enum class Cause : uint32_t {
  None,
  Refused,  // its text is the counter's own explanation. That of the others is a program's path
  Static,
  Foreign,
  Privileged,
  OutOfReach,
  OtherLibc,
  OtherPython,
  LoadedLate,
  Nested,
  PyPy,
  PyInstaller,
};

struct Journal {
  struct Note {
    Cause cause;
    std::array<char, 508> text;
  };
  struct Death {
    int32_t pid;
    int32_t signal;
  };

  // Both are safe in a signal handler and after vfork.
  void note(Cause cause, const char* text) {
    for (const Note& each : notes) {
      if (each.cause == cause && std::strncmp(each.text.data(), text, each.text.size() - 1) == 0)
        return;
    }
    const uint64_t index = std::atomic_ref(notes_made)++;
    if (index >= notes.size()) return;
    std::memcpy(notes[index].text.data(), text, strnlen(text, notes[index].text.size() - 1));
    std::atomic_ref(notes[index].cause).store(cause, std::memory_order_release);
  }
  void note_death(int32_t pid, int32_t signal) {
    deaths[std::atomic_ref(deaths_made)++ % deaths.size()] = {pid, signal};
  }

  uint64_t notes_made;
  uint64_t deaths_made;
  std::array<Note, 32> notes;      // the first ones
  std::array<Death, 2048> deaths;  // the last ones
};

// What the loader calls in the counter's library, before Python starts.
constexpr const char* kEntryName = "truestack_counter_wait_for_program";
using Entry = void(const char* folder, Journal* journal);

}  // namespace truestack::loader
