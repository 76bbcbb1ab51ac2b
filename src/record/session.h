#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace truestack {

class KernelSampler;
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

}  // namespace truestack
