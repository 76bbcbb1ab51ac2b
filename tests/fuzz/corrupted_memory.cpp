#include "corrupted_memory.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kWordBytes = sizeof(uint64_t);
constexpr size_t kMostListings = 64;

template <typename Choice>
Choice choose(unsigned number) {
  return static_cast<Choice>(number % static_cast<unsigned>(Choice::Count));
}

Address word_in(Range range, uint64_t index) {
  return range.start + index % ((range.size + kWordBytes - 1) / kWordBytes) * kWordBytes;
}

uint64_t with_part(uint64_t word, uint64_t value, unsigned bits, uint64_t index) {
  const uint64_t shift = index * bits % 64;
  const uint64_t mask = ((uint64_t{1} << bits) - 1) << shift;
  return (word & ~mask) | (value << shift & mask);
}

}  // namespace

CorruptedMemory::CorruptedMemory(Memory& sound, const Trace& trace, std::span<const Edit> edits)
    : sound_(sound) {
  for (const Edit& edit : edits.first(trace.empty() ? 0 : edits.size())) {
    const Address address = word_in(trace[edit.read % trace.size()], edit.word);
    const Range other = trace[static_cast<uint16_t>(edit.read + edit.other_read) % trace.size()];
    patches_.push_back({address, value_for(edit, address, other), choose<Edit::When>(edit.when),
                        1U + edit.when / 32U});
  }
}

std::optional<uint64_t> CorruptedMemory::value_for(const Edit& edit, Address address, Range other) {
  const uint64_t word = value_of(sound_.pointer(address));
  const uint64_t value = edit.value;
  const uint64_t choice = value >> 32U;
  const bool is_odd = choice % 2 == 1;
  switch (choose<Edit::Kind>(edit.kind)) {
    case Edit::Kind::Set:
      return value;
    case Edit::Kind::SetByte:
      return with_part(word, value, 8, choice);
    case Edit::Kind::SetHalf:
      return with_part(word, value, 32, choice);
    case Edit::Kind::FlipBit:
      return word ^ uint64_t{1} << value % 64;
    case Edit::Kind::Add:
      return word + (value % 128 - 64) * (is_odd ? kWordBytes : 1);
    case Edit::Kind::NearPower: {
      const uint64_t near = (uint64_t{1} << value % 64) + value / 64 % 3 - 1;
      return is_odd ? -near : near;
    }
    case Edit::Kind::CopyWord:
      return value_of(sound_.pointer(word_in(other, is_odd ? edit.word : value)));
    case Edit::Kind::PointAt:
      return value_of(other.start + -(is_odd ? value % 8 * kWordBytes : 0));
    default:
      return std::nullopt;
  }
}

bool CorruptedMemory::Patch::take_turn() {
  const unsigned period = reads++ / turn;
  if (when == Edit::When::From) return period != 0;
  if (when == Edit::When::Until) return period == 0;
  return when == Edit::When::Always || period % 2 == 1;
}

void CorruptedMemory::note(Range range) {
  if (range.size == 0 || !noted_.emplace(range.start, range.size).second) return;
  // Whole pages are mostly read for a small part, or only to be compared.
  const size_t listings = range.size % kPageBytes == 0 ? 4 : 1 + range.size / 32;
  trace_->insert(trace_->end(), std::min(listings, kMostListings), range);
}

void CorruptedMemory::read_all(std::span<Transfer> transfers) {
  sound_.read_all(transfers);
  for (Transfer& transfer : transfers) {
    const Range from = transfer.from;
    if (transfer.done && trace_ != nullptr) note(from);
    for (Patch& patch : patches_) {
      const bool overlaps =
          from.contains(patch.address) || Range{patch.address, kWordBytes}.contains(from.start);
      if (!transfer.done || !overlaps || !patch.take_turn()) continue;
      transfer.done = patch.value.has_value();
      for (size_t i = 0; i < kWordBytes && patch.value; ++i) {
        if (from.contains(patch.address + i))
          static_cast<uint8_t*>(transfer.to)[patch.address + i - from.start] =
              static_cast<uint8_t>(*patch.value >> 8 * i);
      }
    }
  }
}

}  // namespace truestack
