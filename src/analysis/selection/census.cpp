#include "analysis/selection/census.h"

#include <algorithm>
#include <map>

#include "model/books.h"
#include "model/numbering.h"

namespace truestack {
namespace {

// A wrapper that a process ran before or after Python has a row too. So has the moment for which
// any child of Python is still Python.
void add_next_program(Census::ProcessTotal& sum, const Process& program, double weight) {
  if (program.python_version != StringId::None || sum.process.python_version == StringId::None ||
      weight > sum.total)
    sum.process = program;
  sum.total += weight;
}

}  // namespace

Census take_census(const Profile& profile, const std::vector<Tally::Row>& rows,
                   const MemoryHistory& memory) {
  std::map<ThreadId, double> weights;
  for (const Tally::Row& row : rows) weights[row.thread] += row.weight;
  weights.erase(ThreadId::None);

  // Without a pid or tid, only its row tells one process or thread from another.
  Numbering<uint64_t, int64_t, ProcessId> process_numbers;
  Numbering<uint32_t, uint64_t, ThreadId> thread_numbers;
  const auto number_of = [&](ProcessId id) {
    const auto [space, pid] = profile.processes[id].key();
    return process_numbers.number(space, pid, pid == 0 ? id : ProcessId::None);
  };

  Census census;
  std::map<ProcessId, double> program_weights;
  for (const auto& [id, weight] : weights) {
    const Thread& thread = profile.threads[id];
    const Process& process = profile.processes[thread.process];
    uint32_t owner = UINT32_MAX;
    if (thread.process != ProcessId::None) {
      owner = number_of(thread.process);
      if (owner == census.processes.size()) census.processes.emplace_back();
      census.processes[owner].members.push_back(id);
      program_weights[thread.process] += weight;
    }

    // Rows are joined only across an exec. Tachyon has one for each interpreter of a thread.
    const bool is_identified = thread.tid != 0 && process.pid != 0;
    const uint32_t index =
        thread_numbers.number(owner, thread.tid, is_identified ? ThreadId::None : id);
    if (index == census.threads.size()) {
      census.threads.push_back({process.pid, thread.tid});
      if (!is_from_books(profile.stacks, thread)) ++census.thread_count;
    }
    if (thread.name != StringId::None) census.threads[index].name = thread.name;
    census.threads[index].total += weight;
    census.threads[index].members.push_back(id);
  }
  for (const auto& [id, weight] : program_weights)
    add_next_program(census.processes[number_of(id)], profile.processes[id], weight);
  for (uint32_t i = 1; i < profile.processes.size(); ++i) {
    const uint32_t owner = number_of(ProcessId{i});
    if (owner >= census.processes.size()) continue;
    std::optional<uint64_t>& peak = census.processes[owner].peak_resident_bytes;
    peak = std::max(peak, memory.peak(ProcessId{i}));
  }
  std::ranges::stable_sort(census.threads, std::greater{}, &Census::ThreadTotal::total);
  std::ranges::stable_sort(census.processes, std::greater{}, &Census::ProcessTotal::total);
  return census;
}

}  // namespace truestack
