#include "record/ids/cell_labels.h"

#include "cpython/objects/line_cache.h"
#include "source/cell_files.h"

namespace truestack {
namespace {

// The target must not decide how much memory and time we use.
constexpr size_t kMostCells = 50'000;
constexpr size_t kMostNamesakes = 100;

// A dictionary can't be read just as it grows, so one failure doesn't tell.
constexpr int kMostCellFailures = 3;

}  // namespace

void CellLabels::admit(pid_t pid, std::shared_ptr<const Runtime> runtime) {
  processes_[pid] = {std::move(runtime)};
}

void CellLabels::dismiss(pid_t pid, const Runtime* runtime) {
  const auto process = processes_.find(pid);
  if (process != processes_.end() && process->second.runtime.get() == runtime)
    processes_.erase(process);
}

std::optional<std::string> CellLabels::label_for(const std::string& file) {
  if (!is_compiled_cell(file) || cells_.size() + failures_.size() > kMostCells) return std::nullopt;
  const auto failures = failures_.find(file);
  if (failures != failures_.end() && failures->second >= kMostCellFailures) return std::nullopt;
  if (processes_.contains(last_kernel_)) {
    if (auto label = ask(last_kernel_, file)) return label;
  }
  for (const auto& [pid, process] : processes_) {
    auto label = pid == last_kernel_ ? std::nullopt : ask(pid, file);
    if (!label) continue;
    last_kernel_ = pid;
    return label;
  }
  ++failures_[file];
  return std::nullopt;
}

std::optional<std::string> CellLabels::ask(pid_t pid, const std::string& file) {
  Process& process = processes_.at(pid);
  ProcessMemory memory(pid);
  const std::optional<uint64_t> number = process.numbers.of(*process.runtime, memory, file);
  if (!number) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  for (size_t namesakes = 0; namesakes < kMostNamesakes; ++namesakes) {
    const auto cell =
        cells_.try_emplace(cell_label(*number, namesakes), Cell{file, pid, process.runtime}).first;
    if (cell->second.file == file) return cell->first;
  }
  return std::nullopt;
}

std::optional<std::string> CellLabels::text_of(const std::string& label) const {
  std::unique_lock lock(mutex_);
  const auto known = cells_.find(label);
  if (known == cells_.end()) return std::nullopt;
  const Cell cell = known->second;
  lock.unlock();
  ProcessMemory memory(cell.pid);
  return read_line_cache(*cell.runtime, memory, cell.file);
}

}  // namespace truestack
