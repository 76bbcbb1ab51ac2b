#include "cpython/threads/thread_list.h"

#include <algorithm>
#include <set>

namespace truestack {
namespace {

constexpr size_t kMaxInterpreters = 4096;
constexpr size_t kMaxThreads = 64 * 1024;

bool contains(const std::vector<pid_t>& tids, pid_t tid) {
  return std::ranges::binary_search(tids, tid);
}

}  // namespace

bool ThreadList::may_have_grown() {
  snapshot_.clear();
  ranges_.clear();
  for (const Word& word : watched_) ranges_.push_back({word.address, sizeof word.value});
  snapshot_.plan_merged(ranges_);
  snapshot_.fetch(memory_);
  return watched_.empty() || std::ranges::any_of(watched_, [&](const Word& word) {
           return snapshot_.find({word.address, sizeof word.value}).get<uint64_t>(0) != word.value;
         });
}

std::vector<pid_t> ThreadList::find_active() {
  const Layout& layout = runtime_.layout;
  std::vector<pid_t> tids;
  if (layout.thread_attachment == kAbsent) {
    for (const Address gil : gils_) {
      const auto holder = std::ranges::find(threads_, memory_.pointer(gil + layout.gil_holder),
                                            &PythonThread::address);
      if (holder != threads_.end()) tids.push_back(holder->tid);
    }
    return tids;
  }
  const auto attachment = [&](const PythonThread& thread) {
    return Range{thread.address + layout.thread_attachment, sizeof kAttached};
  };
  snapshot_.clear();
  for (const PythonThread& thread : threads_) snapshot_.plan(attachment(thread));
  snapshot_.fetch(memory_);
  for (const PythonThread& thread : threads_) {
    if (snapshot_.find(attachment(thread)).get<int32_t>(0) == kAttached) tids.push_back(thread.tid);
  }
  return tids;
}

Address ThreadList::watch(Address address) {
  const Address value = snapshot_.load(memory_, {address, kPointerSize}).pointer(0);
  watched_.push_back({address, value_of(value)});
  return value;
}

void ThreadList::refresh(const std::vector<pid_t>& tids) {
  const Layout& layout = runtime_.layout;
  snapshot_.clear();
  for (const PythonThread& thread : threads_) snapshot_.plan({thread.address, layout.thread_size});
  snapshot_.fetch(memory_);
  threads_.clear();
  watched_.clear();
  gils_.clear();
  is_settled_ = true;

  Address address = watch(runtime_.address + layout.runtime_interpreters);
  std::set<Address> seen;
  while (address != Address::Null && seen.insert(address).second &&
         seen.size() <= kMaxInterpreters) {
    const bool own_gil = layout.interpreter_gil != kAbsent;
    const bool own_collector = layout.interpreter_gc != kAbsent;
    add_threads_of({
        .address = address,
        .id = memory_.read<uint32_t>(address + layout.interpreter_id).value_or(0),
        .gil = own_gil ? watch(address + layout.interpreter_gil)
                       : runtime_.address + layout.runtime_gil,
        .collector =
            own_collector ? address + layout.interpreter_gc : runtime_.address + layout.runtime_gc,
    });
    address = memory_.pointer(address + layout.interpreter_next);
  }
  find_missing_tids(tids);

  // Until a new thread runs, its state has no id, or before 3.12 that of the thread that made it.
  std::set<std::pair<Address, pid_t>> taken;
  for (const PythonThread& thread : threads_) {
    if (thread.tid == 0 || !taken.emplace(thread.interpreter.address, thread.tid).second)
      is_settled_ = false;
  }
  find_borrowers();
  std::ranges::stable_sort(threads_, {}, [](const PythonThread& thread) {
    return std::pair(thread.interpreter.id, thread.serial);
  });
}

void ThreadList::add_threads_of(const Interpreter& interpreter) {
  const Layout& layout = runtime_.layout;
  if (std::ranges::find(gils_, interpreter.gil) == gils_.end()) gils_.push_back(interpreter.gil);
  Address address = watch(interpreter.address + layout.interpreter_threads);
  std::set<Address> seen;
  while (address != Address::Null) {
    const View state = snapshot_.load(memory_, {address, layout.thread_size});
    if (state.pointer(layout.thread_interpreter) != interpreter.address ||
        !seen.insert(address).second || threads_.size() == kMaxThreads) {
      is_settled_ = false;
      return;
    }
    if (seen.size() == 1) watch(address + layout.thread_serial);
    threads_.push_back({address, state.get<uint64_t>(layout.thread_serial),
                        state.pointer(layout.thread_pthread), state.get<pid_t>(layout.thread_tid),
                        interpreter});
    address = state.pointer(layout.thread_next);
  }
}

// Before 3.13, whichever thread runs a subinterpreter borrows the state of the one that made it.
// The state points into the borrower's C stack, a little below where that thread's own state does.
void ThreadList::find_borrowers() {
  constexpr uint64_t kReach = 64 * 1024;
  const int32_t field = runtime_.layout.thread_c_stack;
  for (PythonThread& lent : threads_) {
    if (field == kAbsent || lent.interpreter.id == 0 || lent.serial != 1) continue;
    const Address inner = watch(lent.address + field);

    lent.borrowers_stack = {Address{value_of(inner) / kReach * kReach - kReach}, 3 * kReach};
    uint64_t nearest = kReach;
    for (const PythonThread& own : threads_) {
      const uint64_t distance =
          snapshot_.load(memory_, {own.address + field, kPointerSize}).pointer(0) - inner;
      if (own.interpreter.id != 0 || distance >= nearest) continue;
      nearest = distance;
      lent.tid = own.tid;
    }
  }
}

// Before 3.11 a thread state doesn't hold its tid, and early 3.11 leaves the parent's there after a
// fork. The C library's thread descriptor has it.
void ThreadList::find_missing_tids(const std::vector<pid_t>& tids) {
  for (PythonThread& thread : threads_) {
    if (contains(tids, thread.tid)) continue;
    thread.tid = 0;
    if (thread.pthread == Address::Null) continue;
    if (!tid_offset_) tid_offset_ = search_for_tid_offset(thread.pthread, tids);
    const pid_t tid =
        tid_offset_ ? memory_.read<pid_t>(thread.pthread + *tid_offset_).value_or(0) : 0;
    if (contains(tids, tid)) thread.tid = tid;
  }
}

std::optional<int64_t> ThreadList::search_for_tid_offset(Address pthread,
                                                         const std::vector<pid_t>& tids) {
  // In a container tids are small numbers that many fields hold by chance, so the places that glibc
  // and musl are known to use come first, and a search counts only if it has one answer.
#ifdef __aarch64__
  constexpr std::array<int64_t, 2> kKnown{0xD0, 0x20};
#else
  constexpr std::array<int64_t, 2> kKnown{0x2D0, 0x30};
#endif
  constexpr int64_t kSearchedBytes = 1024;
  const auto holds_tid = [&](int64_t offset) {
    return contains(tids, memory_.read<pid_t>(pthread + offset).value_or(0));
  };
  if (const auto* known = std::ranges::find_if(kKnown, holds_tid); known != kKnown.end())
    return *known;

  const View descriptor = snapshot_.load(memory_, {pthread, kSearchedBytes});
  std::optional<int64_t> found;
  for (int64_t offset = 0; offset < kSearchedBytes; offset += sizeof(pid_t)) {
    constexpr pid_t kTooCommon = 256;
    const auto tid = descriptor.get<pid_t>(offset);
    if (tid < kTooCommon || !contains(tids, tid)) continue;
    if (found) return std::nullopt;
    found = offset;
  }
  return found;
}

}  // namespace truestack
