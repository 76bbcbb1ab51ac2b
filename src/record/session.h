#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

namespace truestack {

class AgentHub;
class KernelSampler;
class Sampler;
class SourceKeeper;
struct Target;

enum class Engine : uint8_t { Bpf, Timer, Peek, Pause };

std::string_view name_of(Engine engine);

struct MemoryOptions {
  uint64_t gap_bytes = 0;
  std::shared_ptr<AgentHub> agents;  // where they report. Without them there is only growth
};

struct RecordOptions {
  Engine engine = Engine::Peek;
  std::shared_ptr<KernelSampler> kernel;  // for bpf: loaded for this rate and one recording
  std::shared_ptr<AgentHub> agents;       // for timer: where they report, for one recording
  std::shared_ptr<SourceKeeper> source;   // may be null
  int64_t period_ns = 0;
  std::optional<int64_t> duration_ns;
  std::optional<MemoryOptions> memory;
  bool opcodes = false;
  bool tasks = false;
  bool native = false;
  bool debuginfod = false;
};

std::unique_ptr<Sampler> make_sampler(Target& target, const RecordOptions& options);

}  // namespace truestack
