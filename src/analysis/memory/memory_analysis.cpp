#include "analysis/memory/memory_analysis.h"

#include <algorithm>

#include "analysis/memory/unsampled.h"
#include "base/quantity.h"

namespace truestack {

bool MemoryAnalysis::is_in_import(StackId stack) {
  const Stacks& stacks = profile_.stacks;
  while (is_in_import_.size() <= index_of(stack)) {
    const auto next = static_cast<StackId>(is_in_import_.size());
    const std::string& file = stacks[stacks[stacks.innermost_function(next)].file];
    is_in_import_.push_back(is_in_import_[index_of(stacks[next].caller)] ||
                            file.starts_with("<frozen importlib._bootstrap"));
  }
  return is_in_import_[index_of(stack)];
}

void MemoryAnalysis::StartUp::add(const Sample& sample, bool is_import) {
  work += sample.weight;
  if (!is_import) return;
  importing += sample.weight;
  if (2 * importing >= work) ready_ns = std::max(ready_ns, sample.time_ns);
}

void MemoryAnalysis::add_sample(const Sample& sample) {
  ForwardingSink::add_sample(sample);
  if (!profile_.info.is_in(Mode::Cpu, sample)) return;
  lives_[profile_.threads[sample.thread].process].by_time.add(sample, is_in_import(sample.stack));
}

void MemoryAnalysis::add_memory(const MemoryReading& reading) {
  ForwardingSink::add_memory(reading);
  lives_[reading.process].resident.set(reading.time_ns, reading.resident_bytes);
}

void MemoryAnalysis::add_heap(const HeapChange& change) {
  ForwardingSink::add_heap(change);
  if (const auto sample = as_sample(change, Mode::Allocated, {})) {
    findings_.allocated.add_sample(*sample);
    lives_[profile_.threads[change.thread].process].by_bytes.add(*sample,
                                                                 is_in_import(change.stack));
  }
  if (const auto sample = as_sample(change, Mode::Growth, {}))
    findings_.touched.add_sample(*sample);
  if (!change.adds_alive() && !change.takes_back()) return;
  const uint64_t before = ledger_.sampled_bytes();
  // Only what is left when all changes of one time are in was ever alive.
  if (change.time_ns > heap_ns_) heap_.set(std::exchange(heap_ns_, change.time_ns), before);
  ledger_.add(change);
  const double gain = static_cast<double>(ledger_.sampled_bytes()) - static_cast<double>(before);
  if (gain != 0) gains_.add(change.time_ns, change.stack, gain);
}

void MemoryAnalysis::find_moment(Mode mode, std::optional<HeapMoment>& found) const {
  const std::optional<int64_t> time_ns = ledger_.time_of(mode);
  if (!time_ns) return;
  HeapMoment& moment = found.emplace();
  moment.time_ns = *time_ns;
  ledger_.weigh(mode, {}, moment.alive);
  const std::vector<double>& weights = moment.alive.by_stack();
  for (uint32_t i = 0; i < weights.size(); ++i) {
    if (!is_unsampled_memory(profile_.stacks, StackId{i})) moment.sampled_bytes += weights[i];
  }
}

void MemoryAnalysis::find_heap_growth() {
  heap_.set(heap_ns_, ledger_.sampled_bytes());
  if (ledger_.sampled_bytes() != 0)
    heap_.set(profile_.info.duration_ns.value_or(0), ledger_.sampled_bytes());
  // The start-up of a worker that comes late, or of a short command, is not that of the tree.
  const auto busiest = std::ranges::max_element(lives_, {}, [](const auto& entry) {
    return std::pair(entry.second.by_time.work, entry.second.by_bytes.work);
  });
  const auto growth =
      heap_.find_growth(busiest == lives_.end() ? 0 : busiest->second.start_up().ready_ns);
  if (!growth) return;
  HeapGrowth& found = findings_.heap_growth.emplace();
  found.span = *growth;
  gains_.weigh_growing(*growth, found.stacks);
}

void MemoryAnalysis::find_resident_growth() {
  // Any of many short jobs grows while it runs.
  const int64_t shortest_ns = std::min(10 * kSecond, profile_.info.duration_ns.value_or(0) / 3);
  for (const auto& [process, life] : lives_) {
    const auto growth = life.resident.find_growth(life.start_up().ready_ns);
    if (growth && growth->to_ns - growth->from_ns >= shortest_ns)
      findings_.resident_growth.push_back({*growth, process});
  }
  std::ranges::stable_sort(findings_.resident_growth, std::greater{},
                           [](const ResidentGrowth& each) { return each.span.bytes; });
}

const MemoryFindings& MemoryAnalysis::conclude() {
  ledger_.conclude();
  find_moment(Mode::Peak, findings_.peak);
  find_moment(Mode::Held, findings_.held);
  find_heap_growth();
  find_resident_growth();
  return findings_;
}

}  // namespace truestack
