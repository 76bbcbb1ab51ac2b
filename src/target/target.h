#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "base/error.h"
#include "cpython/layout/locate.h"
#include "os/process/tracer.h"
#include "target/reading_sink.h"

namespace truestack {

class CodeLibrary;
class TargetProcess;

// What all processes of one recording or dump share.
struct Target {
  Tracer tracer;
  RuntimeLocator locator;
  CodeLibrary* library = nullptr;  // null unless native frames are read
  std::function<std::unique_ptr<ProcessSink>(TargetProcess&)> make_sink;  // a dump has none

  pid_t named_pid = 0;  // by the user, so it gets the slow search for Python from the start

  std::vector<Notice> obstacles;  // why a process could not be read

  int64_t next_visit_ns = 0;   // to a running thread's CPU
  uint64_t refused_stops = 0;  // each gave a peek in its place

  void note_obstacle(const Notice& text) {
    constexpr size_t kMostShown = 5;
    if (obstacles.size() < kMostShown && std::ranges::find(obstacles, text) == obstacles.end())
      obstacles.push_back(text);
  }
};

}  // namespace truestack
