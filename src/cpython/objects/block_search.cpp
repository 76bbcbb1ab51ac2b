#include "cpython/objects/block_search.h"

#include <algorithm>
#include <array>

namespace truestack {
namespace {

constexpr size_t kWindowBytes = 2 * 1024 * 1024;
constexpr size_t kPagesPerStep = 4;
constexpr size_t kBlockAlignment = 16;
constexpr uint32_t kSizeClasses = 32;

// Larger ones are reservations, such as a sanitizer's.
constexpr size_t kLargestHeapMapping = size_t{256} << 30U;

Address aligned_down(Address address, size_t bytes) {
  return Address{value_of(address) / bytes * bytes};
}

}  // namespace

std::optional<size_t> BlockSearch::Pool::block_bytes(size_t pool_bytes) const {
  const size_t bytes = (size_class + size_t{1}) * kBlockAlignment;
  if (used_blocks == 0 || size_class >= kSizeClasses || last_offset != pool_bytes - bytes)
    return std::nullopt;
  return bytes;
}

BlockSearch::BlockSearch(Memory& memory, Address first_word, Sizes sizes, Address neighbour)
    : memory_(memory), first_word_(first_word), sizes_(sizes) {
  // They have grown in Python 3.10.
  for (const size_t bytes : {kPageBytes, 4 * kPageBytes}) {
    if (size_in_pool(neighbour, bytes)) pool_bytes_ = bytes;
  }
}

std::optional<size_t> BlockSearch::size_in_pool(Address block, size_t pool_bytes) {
  const auto pool = memory_.read<Pool>(aligned_down(block, pool_bytes));
  return pool ? pool->block_bytes(pool_bytes) : std::nullopt;
}

void BlockSearch::keep_to_size_of(Address block) {
  if (pool_bytes_ == 0 || sizes_.least == sizes_.most) return;
  const auto bytes = size_in_pool(block, pool_bytes_);
  // The block may have been freed, and its pool given to another size.
  if (bytes && memory_.pointer(block) == first_word_) sizes_ = {*bytes, *bytes};
}

void BlockSearch::begin() {
  mappings_ = memory_.heap_mappings();
  std::erase_if(mappings_, [](const Range& each) {
    return each.size > kLargestHeapMapping || each.size < kPageBytes;
  });
  pages_.clear();
  swapped_bytes_ = 0;
}

size_t BlockSearch::advance(std::vector<Address>& found) {
  constexpr size_t kCostOfWindow = 8;
  if (is_done()) return 1;
  if (pages_.empty()) {
    enter_window();
    return kCostOfWindow;
  }
  scan_pages(found);
  return 1;
}

PageState BlockSearch::state_of(Address page) const {
  const size_t index = (page - window_.start) / kPageBytes;
  return index < states_.size() ? states_[index] : PageState::Absent;
}

// Each lies within a page. Their order changes.
void BlockSearch::read(std::vector<Transfer>& transfers) {
  const auto shared = std::ranges::partition(transfers, [&](const Transfer& each) {
    return state_of(each.from.start) == PageState::Private;
  });
  memory_.read_all({transfers.begin(), shared.begin()});
  memory_.read_shared(shared);
}

void BlockSearch::enter_window() {
  Range& mapping = mappings_.back();
  const Address end = aligned_down(mapping.start, kWindowBytes) + kWindowBytes;
  window_ = {mapping.start, std::min<size_t>(mapping.size, end - mapping.start)};
  mapping = {window_.end(), mapping.size - window_.size};
  if (mapping.size == 0) mappings_.pop_back();

  states_ = memory_.page_states(window_);
  swapped_bytes_ +=
      kPageBytes * static_cast<size_t>(std::ranges::count(states_, PageState::Swapped));
  if (pool_bytes_ == 0)
    add_pages(window_);
  else
    add_pools();
}

void BlockSearch::add_pages(Range range) {
  for (size_t offset = 0; offset < range.size; offset += kPageBytes) {
    if (is_in_memory(state_of(range.start + offset))) pages_.push_back(range.start + offset);
  }
}

void BlockSearch::add_pools() {
  std::vector<Pool> pools(window_.size / pool_bytes_ + 1);
  std::vector<Transfer> headers;
  for (Address at = aligned_down(window_.start + (pool_bytes_ - 1), pool_bytes_);
       window_.contains(at); at = at + pool_bytes_) {
    if (is_in_memory(state_of(at))) headers.push_back({{at, sizeof(Pool)}, &pools[headers.size()]});
  }
  read(headers);
  for (const Transfer& header : headers) {
    const Pool& pool = *static_cast<const Pool*>(header.to);
    const auto bytes = header.done ? pool.block_bytes(pool_bytes_) : std::nullopt;
    if (bytes && *bytes >= sizes_.least && *bytes <= sizes_.most)
      add_pages({header.from.start, std::min<size_t>(pool.next_offset, pool_bytes_)});
  }
}

void BlockSearch::scan_pages(std::vector<Address>& found) {
  using Page = std::array<Address, kPageBytes / sizeof(Address)>;
  thread_local std::array<Page, kPagesPerStep> copies;
  std::vector<Transfer> transfers;
  for (; !pages_.empty() && transfers.size() < copies.size(); pages_.pop_back())
    transfers.push_back({{pages_.back(), kPageBytes}, &copies.at(transfers.size())});
  read(transfers);
  for (const Transfer& transfer : transfers) {
    const Page& words = *static_cast<const Page*>(transfer.to);
    for (size_t i = 0; transfer.done && i < words.size(); ++i) {
      if (words[i] == first_word_) found.push_back(transfer.from.start + i * sizeof(Address));
    }
  }
}

}  // namespace truestack
