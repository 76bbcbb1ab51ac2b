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
  // In aligned pieces, since the text may end just before a page that is not mapped.
  constexpr size_t kPiece = 64;
  std::string text;
  for (bool goes_on = true; goes_on && text.size() < most;) {
    const Address next = start + text.size();
    const auto piece = memory.bytes({next, kPiece - value_of(next) % kPiece});
    if (piece) text += *piece;
    goes_on = piece && piece->find('\0') == std::string::npos;
  }
  return text.substr(0, std::min(text.find('\0'), most));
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
