#include "record/session.h"

#include "engines/bpf/bpf_sampler.h"
#include "engines/timer/timer_sampler.h"

namespace truestack {

std::string_view name_of(Engine engine) {
  constexpr std::array<std::string_view, 4> kNames{"bpf", "timer", "peek", "pause"};
  return kNames.at(static_cast<size_t>(engine));
}

std::unique_ptr<Sampler> make_sampler(Target& target, const RecordOptions& options) {
  if (options.engine == Engine::Bpf)
    return std::make_unique<BpfSampler>(target, *options.kernel, options.tasks);
  const TickOptions ticks{options.period_ns, options.engine == Engine::Pause, options.tasks};
  if (options.engine == Engine::Timer)
    return std::make_unique<TimerSampler>(target, ticks, *options.agents);
  return std::make_unique<TickSampler>(target, ticks);
}

}  // namespace truestack
