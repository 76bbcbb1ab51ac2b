#include "os/memory/memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

#include "os/memory/residence.h"
#include "os/process/access.h"
#include "os/process/proc.h"

namespace truestack {
namespace {

constexpr size_t kBatch = 256;

// Returns how many transfers are settled, done or not; 0 if the call itself was refused.
size_t read_batch(pid_t pid, std::span<Transfer> batch) {
  thread_local std::array<iovec, kBatch> local;
  thread_local std::array<iovec, kBatch> remote;
  for (size_t i = 0; i < batch.size(); ++i) {
    local[i] = {batch[i].to, batch[i].from.size};
    remote[i] = {std::bit_cast<void*>(batch[i].from.start), batch[i].from.size};
  }
  const ssize_t result =
      process_vm_readv(pid, local.data(), batch.size(), remote.data(), batch.size(), 0);
  if (result < 0) return errno == EFAULT ? 1 : 0;
  auto copied = static_cast<size_t>(result);
  for (size_t i = 0; i < batch.size(); ++i) {
    if (copied < batch[i].from.size) return i + 1;  // the kernel stops at the first bad range
    copied -= batch[i].from.size;
    batch[i].done = true;
  }
  return batch.size();
}

}  // namespace

void ProcessMemory::read_all(std::span<Transfer> transfers) {
  for (Transfer& transfer : transfers) transfer.done = false;
  while (!transfers.empty() && !needs_file_) {
    const size_t settled = read_batch(pid_, transfers.first(std::min(transfers.size(), kBatch)));
    if (settled == 0 && !fall_back_to_file()) return;
    transfers = transfers.subspan(settled);
  }
  read_shared(transfers);
}

// process_vm_readv pins each page, and the kernel pins only those that one process has alone.
void ProcessMemory::read_shared(std::span<Transfer> transfers) {
  if (!file_ && !transfers.empty()) file_ = open_proc(pid_, "mem");
  for (Transfer& transfer : transfers) {
    const auto offset = static_cast<off_t>(transfer.from.start);
    transfer.done = pread(file_.get(), transfer.to, transfer.from.size, offset) ==
                    static_cast<ssize_t>(transfer.from.size);
  }
}

bool ProcessMemory::fall_back_to_file() {
  if (errno != ENOSYS && errno != EPERM) return false;
  if (!file_) file_ = open_proc(pid_, "mem");
  return needs_file_ = static_cast<bool>(file_);
}

// Reading blindly would give the target pages that it has never touched, or only shares.
std::optional<std::string> ProcessMemory::why_unsearchable() {
  if (!page_map_) page_map_ = open_proc(pid_, "pagemap");
  const auto cause = page_map_ ? std::nullopt : why_pages_hidden(pid_);
  return cause ? std::optional(std::string(*cause)) : std::nullopt;
}

std::vector<Range> ProcessMemory::heap_mappings() {
  std::vector<Range> ranges;
  for (const Mapping& each : all_mappings(pid_)) {
    if (each.writable &&
        (each.path.empty() || each.path == "[heap]" || each.path.starts_with("[anon:")))
      ranges.push_back(each.range);
  }
  return ranges;
}

std::vector<PageState> ProcessMemory::page_states(Range range) {
  if (!page_map_) page_map_ = open_proc(pid_, "pagemap");
  std::vector<PageState> states;
  const size_t parts = system_page_bytes() / kPageBytes;
  for (const PageState state : read_page_states(page_map_, range))
    states.insert(states.end(), parts, state);
  // It may have exited meanwhile.
  states.resize(range.size / kPageBytes, PageState::Shared);
  return states;
}

}  // namespace truestack
