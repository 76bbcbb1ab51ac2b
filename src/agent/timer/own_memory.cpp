#include "agent/timer/own_memory.h"

#include <sys/uio.h>

#include <bit>
#include <cerrno>
#include <cstring>
#include <utility>

#include "agent/timer/kernel.h"

namespace truestack::timer {
namespace {

constexpr uint64_t kSmallestPage = 4096;

bool is_plausible(uint64_t size, uint64_t from) {
  return from >= kSmallestPage && from + size >= from;
}

}  // namespace

void OwnMemory::forget(int tid, uint64_t era) {
  tid_ = tid;
  if (era == 0 || era != era_) proven_pages_ = {};
  era_ = era;
  line_numbers_ = {};
}

bool OwnMemory::copy_in_kernel(void* to, uint64_t size, uint64_t from) {
  const iovec local{to, size};
  const iovec remote{std::bit_cast<void*>(from), size};
  const long copied =
      is_refused_ ? -EPERM : call(SYS_process_vm_readv, tid_, &local, 1, &remote, 1);
  is_refused_ = copied < 0 && copied != -EFAULT && copied != -ENOMEM;
  return is_refused_ ? read_unshared(to, size, from) : std::cmp_equal(copied, size);
}

// A call costs the same for a word as for a line, and frames and their strings have neighbours.
bool OwnMemory::read(void* to, uint64_t size, uint64_t from) {
  if (!is_plausible(size, from)) return size == 0;
  const uint64_t number = from / kLineBytes;
  if (from % kLineBytes + size > kLineBytes || is_refused_) return copy_in_kernel(to, size, from);
  const uint64_t slot = number % kLines;
  if (line_numbers_[slot] != number) {
    line_numbers_[slot] = 0;
    if (!copy_in_kernel(lines_[slot].data(), kLineBytes, number * kLineBytes)) return false;
    line_numbers_[slot] = number;
  }
  std::memcpy(to, &lines_[slot][from % kLineBytes], size);
  return true;
}

// The kernel reads the new mask before it finds that it can't tell what to do with it.
bool OwnMemory::prove(uint64_t page) {
  uint64_t& proven = proven_pages_[page % proven_pages_.size()];
  if (proven != page &&
      call(SYS_rt_sigprocmask, -1, page * kSmallestPage, nullptr, sizeof(uint64_t)) != -EINVAL)
    return false;
  proven = page;
  return true;
}

bool OwnMemory::read_unshared(void* to, uint64_t size, uint64_t from) {
  if (size == 0 || !is_plausible(size, from)) return size == 0;
  for (uint64_t page = from / kSmallestPage; page <= (from + size - 1) / kSmallestPage; ++page) {
    if (!prove(page)) return false;
  }
  std::memcpy(to, std::bit_cast<const void*>(from), size);
  return true;
}

}  // namespace truestack::timer
