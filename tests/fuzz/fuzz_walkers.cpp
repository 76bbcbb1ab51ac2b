// fuzz_walkers --images=FOLDER [--walker=NAME] [libFuzzer's arguments]
//
// Runs one walker on one thread of a real process whose memory is corrupted. An input says which,
// and how. Nothing may come out but a result. Without --images, this lists the walkers.

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <list>
#include <random>

#include "walkers.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace truestack {
namespace {

constexpr size_t kMostEdits = 8;

struct Case {
  uint8_t walker;
  uint8_t image;
  uint8_t thread;
  uint8_t edit_count;
  std::array<Edit, kMostEdits> edits;

  size_t size() const { return offsetof(Case, edits) + edit_count * sizeof(Edit); }
};

std::list<Image> images;
std::optional<uint8_t> chosen_walker;

Case parse(const uint8_t* data, size_t size) {
  Case input{};
  std::copy_n(data, std::min(size, sizeof input), reinterpret_cast<uint8_t*>(&input));
  input.walker = chosen_walker.value_or(input.walker);
  input.edit_count %= kMostEdits + 1;
  return input;
}

const Trace& trace_of(const Walker& walker, Image& image, size_t thread) {
  static std::map<std::tuple<const Walker*, Image*, size_t>, Trace> traces;
  const auto [entry, is_new] = traces.try_emplace({&walker, &image, thread});
  if (is_new) {
    CorruptedMemory memory(image, entry->second);
    walker.walk(image, thread, memory);
  }
  return entry->second;
}

void run(const Case& input) {
  const Walker& walker = all_walkers()[input.walker % all_walkers().size()];
  Image& image = *std::next(images.begin(), input.image % std::ssize(images));
  const size_t thread = walker.is_per_thread ? input.thread % image.threads.size() : 0;
  CorruptedMemory memory(image, trace_of(walker, image, thread),
                         std::span(input.edits).first(input.edit_count));
  walker.walk(image, thread, memory);
}

Edit random_edit(std::mt19937_64& dice) {
  constexpr uint64_t kNear = 32;
  auto edit = std::bit_cast<Edit>(std::array{dice(), dice()});
  if (dice() % 3 != 0) edit.when = 0;
  if (dice() % 3 != 0) edit.other_read = static_cast<int16_t>(dice() % kNear - kNear * 3 / 4);
  if (dice() % 4 == 0) edit.value &= 0xFFFF'FFFF'0000'0000U | (dice() % 2 == 0 ? 0 : 0xFFFFU);
  return edit;
}

void mutate(Case& input, std::mt19937_64& dice) {
  if (dice() % 8 == 0) {
    const uint64_t bits = dice();
    input = {input.walker, static_cast<uint8_t>(bits), static_cast<uint8_t>(bits >> 8U)};
  }
  Edit fresh = random_edit(dice);
  if (input.edit_count == 0) {
    input.edits[input.edit_count++] = fresh;
    return;
  }
  Edit& old = input.edits.at(dice() % input.edit_count);
  const uint64_t choice = dice() % 8;
  // Faults tend to take several bad fields of one object, or of two that are read in a row.
  if (choice % 2 == 1) fresh.read = static_cast<uint16_t>(old.read + dice() % 9 - 4);
  if (choice < 3 && input.edit_count < kMostEdits) {
    input.edits.at(input.edit_count++) = fresh;
  } else if (choice < 6) {
    old = fresh;
  } else if (choice == 6) {
    LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(&old), sizeof old, sizeof old);
  } else {
    old = input.edits.at(--input.edit_count);
  }
}

void take_option(std::string_view option) {
  const std::string_view name = take_until(option, '=');
  if (name == "--images") {
    const std::set<std::filesystem::path> cores(std::filesystem::directory_iterator(option), {});
    for (const auto& core : cores) images.emplace_back(core);
  }
  for (uint8_t i = 0; i < all_walkers().size(); ++i) {
    if (name == "--walker" && all_walkers()[i].name == option) chosen_walker = i;
  }
}

}  // namespace
}  // namespace truestack

// NOLINTBEGIN(readability-non-const-parameter): libFuzzer declares them
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  std::for_each_n(*arguments, *count, truestack::take_option);
  if (!truestack::images.empty()) return 0;
  for (const truestack::Walker& walker : truestack::all_walkers())
    std::puts(std::string(walker.name).c_str());
  std::exit(0);
}
// NOLINTEND(readability-non-const-parameter)

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::mt19937_64 dice(seed);
  truestack::Case input = truestack::parse(data, size);
  truestack::mutate(input, dice);
  size = std::min(input.size(), max_size);
  std::memcpy(data, &input, size);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truestack::run(truestack::parse(data, size));
  return 0;
}
