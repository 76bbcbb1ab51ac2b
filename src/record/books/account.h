#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "model/sample.h"
#include "record/books/native_threads.h"
#include "record/books/shortfall.h"
#include "record/ids/held.h"

namespace truestack {

// Why CPU time has no stack.
enum class Unexplained : uint8_t { NoPythonFrame, NativeThreads, Missed };

constexpr std::string_view marker_of(Unexplained cause) {
  return std::array{kNoPythonFrameMarker, kNativeThreadsMarker, kMissedMarker}.at(
      static_cast<size_t>(cause));
}

// The page of the books for one program in one process. Times are from the start.
struct ProgramAccount {
  pid_t pid = 0;
  pid_t parent_pid = 0;
  std::string command;
  std::string python_version;  // empty unless it runs Python
  Held<ProcessId> row;         // made when it is first needed

  struct MarkerRow {
    Held<ThreadId> thread;
    int64_t written_until_ns = 0;
  };
  std::array<MarkerRow, 3> marker_rows;  // by cause

  Shortfall own;
  Shortfall children;  // that have ended
  NativeThreads native_threads;

  int64_t charged_ns = 0;  // in all, without its children
  int64_t fresh_ns = 0;    // of the samples from after the last reading
  int64_t missed_ns = 0;   // in all, that was written as missed
  double variance = 0;     // of the sum of its recent samples
  // What was seen of it, and of its ended children: time with Python frames less time without.
  int64_t own_lead_of_frames_ns = 0;
  int64_t children_lead_of_frames_ns = 0;

  // It ends with an exec, or when it is reaped. The kernel then charges the rest to its heir.
  std::optional<int64_t> end_ns;
  std::shared_ptr<ProgramAccount> heir;
  bool has_called_exec = false;

  bool runs_python() const { return !python_version.empty(); }
};

}  // namespace truestack
