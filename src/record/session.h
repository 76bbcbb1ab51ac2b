#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "cpython/layout/locate.h"
#include "model/profile.h"
#include "model/sink.h"
#include "os/process/tracer.h"

namespace truestack {

class DeathWatch;
class KernelSampler;
class NativeNamer;
class SourceKeeper;

enum class Engine : uint8_t { Bpf, Pause, Peek };

inline std::string_view name_of(Engine engine) {
  if (engine == Engine::Bpf) return "bpf";
  return engine == Engine::Pause ? "pause" : "peek";
}

struct RecordOptions {
  Engine engine = Engine::Pause;
  std::shared_ptr<KernelSampler> kernel;  // for bpf: loaded for this rate and one recording
  std::shared_ptr<SourceKeeper> source;   // may be null
  int64_t period_ns = 0;
  std::optional<int64_t> duration_ns;
  bool opcodes = false;
  bool tasks = false;
  bool native = false;
  bool debuginfod = false;
};

// What all processes and threads of one recording share.
struct Session {
  RecordOptions options;
  Profile& profile;
  Sink& sink;
  DeathWatch* deaths = nullptr;
  Tracer tracer;
  RuntimeLocator locator;
  std::shared_ptr<NativeNamer> native;  // null unless native frames are recorded
  bool has_read_python = false;
  std::vector<std::string> obstacles;  // why a process could not be read

  // Samples for which `pause` had to read a running thread.
  uint64_t spared_samples = 0;
  uint64_t refused_stops = 0;

  int task_readers = 0;  // processes with tasks, which share the time for reading them

  void note_obstacle(const std::string& text) {
    constexpr size_t kMostShown = 5;
    if (obstacles.size() < kMostShown && std::ranges::find(obstacles, text) == obstacles.end())
      obstacles.push_back(text);
  }
};

}  // namespace truestack
