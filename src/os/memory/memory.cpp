#include "os/memory/memory.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>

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
  while (!transfers.empty() && !file_) {
    const size_t settled = read_batch(pid_, transfers.first(std::min(transfers.size(), kBatch)));
    if (settled == 0 && !fall_back_to_file()) return;
    transfers = transfers.subspan(settled);
  }
  for (Transfer& transfer : transfers) {
    const auto offset = static_cast<off_t>(transfer.from.start);
    transfer.done = pread(file_.get(), transfer.to, transfer.from.size, offset) ==
                    static_cast<ssize_t>(transfer.from.size);
  }
}

bool ProcessMemory::fall_back_to_file() {
  if (errno == ENOSYS || errno == EPERM) file_ = open_proc(pid_, "mem");
  return static_cast<bool>(file_);
}

}  // namespace truestack
