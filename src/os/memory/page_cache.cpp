#include "os/memory/page_cache.h"

namespace truestack {
namespace {

constexpr size_t kMaxPages = 8192;
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr size_t kLargestCachedRead = 0;  // the fuzzer aims at the very bytes that are read
#else
constexpr size_t kLargestCachedRead = 4 * kPageBytes;
#endif

}  // namespace

void PageCache::read_all(std::span<Transfer> transfers) {
  for (Transfer& transfer : transfers) {
    transfer.done = transfer.from.size > kLargestCachedRead
                        ? source_.read(transfer.from, transfer.to)
                        : copy(transfer.from, static_cast<char*>(transfer.to));
  }
}

std::string read_text(Memory& memory, Address start, size_t most) {
  std::string text;
  while (text.size() < most) {
    const char next = memory.read<char>(start + text.size()).value_or(0);
    if (next == 0) break;
    text += next;
  }
  return text;
}

bool PageCache::copy(Range from, char* to) {
  if (pages_.size() > kMaxPages) clear();
  for (size_t done = 0; done < from.size;) {
    const Address next = from.start + done;
    const size_t offset = value_of(next) % kPageBytes;
    const auto [page, is_new] = pages_.try_emplace(next + -offset);
    if (is_new) page->second = source_.bytes({page->first, kPageBytes}).value_or("");
    if (page->second.empty()) return false;
    done += page->second.copy(to + done, from.size - done, offset);
  }
  return true;
}

}  // namespace truestack
