// Plays an agent that writes anything into its channels. Nothing may come out but samples, and
// changes of the heap that add up.
//
// An input is a list of changes to a lane of good records, three bytes each: a place and a value.

#include <cstdlib>

#include "../support/made_channel.h"
#include "record/heap/mapped_memory.h"

namespace truestack {
namespace {

using timer::Happening;

void write_changed(MadeChannel& made, std::initializer_list<std::string> records,
                   std::span<const uint8_t> changes) {
  made.header().lanes = {};
  std::string capture(offsetof(ts_capture, stack) + 64, '\0');
  capture[0] = TS_CAPTURE;
  for (const std::string& record : {MadeChannel::code(), capture, MadeChannel::event(0)})
    made.write(0, record);
  for (const std::string& record : records) made.write(0, record);
  const std::span<char> lane = made.ring(0).first(made.header().lanes[0].written);
  for (; changes.size() >= 3; changes = changes.subspan(3))
    lane[(changes[0] << 8U | changes[1]) % lane.size()] = static_cast<char>(changes[2]);
  if (changes.size() == 2) made.header().lanes[0].written = changes[0] << 8U | changes[1];
}

void visit_lines(const Reading& reading) {
  for (const ThreadStack& stack : reading.stacks) {
    visit_shown(
        stack, false, [](const PythonFrame& frame) { frame.code->code.line_at(frame.unit); },
        [](std::string_view) {});
  }
}

const Layout& made_layout() {
  static const Layout layout = make_layout({MadeChannel().header().version});
  return layout;
}

void read_changed_samples(std::span<const uint8_t> changes) {
  static MadeChannel made;
  write_changed(made, {}, changes);
  UnreadableMemory memory;
  AgentChannel(made.bytes(), made.shape())
      .drain(made_layout(), memory, [](const OwnSample& sample) { visit_lines(sample.reading); });
}

// Each new mapping gets a page, as a survey would give it.
void apply(const timer::Change& change, MappedMemory& mappings) {
  const Range range{Address{change.address}, change.size};
  if (change.what == Happening::Unmapped) mappings.unmap(range, 0);
  if (change.what == Happening::Moved)
    mappings.move({Address{change.old_address}, change.old_size}, range, 0);
  if (change.what != Happening::Mapped && change.what != Happening::MappedShared) return;
  mappings.map(range, change.what == Happening::MappedShared, 0);
  mappings.take({{range.start, {{range.start, kPageBytes}}}}, std::make_shared<HeapOrigin>(), 0);
}

void read_changed_heap(std::span<const uint8_t> changes) {
  constexpr uint64_t kStart = 1U << 24U;
  static MadeChannel made(true);
  made.header().sequence = 100;
  write_changed(
      made,
      {MadeChannel::change({.what = Happening::Allocated, .tid = 5, .slot = 7, .size = 100}),
       MadeChannel::change({.what = Happening::Freed, .slot = 7, .sequence = 1}),
       MadeChannel::change(
           {.what = Happening::Mapped, .sequence = 2, .address = kStart, .size = kStart}),
       MadeChannel::change(
           {.what = Happening::Unmapped, .sequence = 3, .address = kStart + 8192, .size = 4096}),
       MadeChannel::change({.what = Happening::Moved,
                            .sequence = 4,
                            .address = 4 * kStart,
                            .size = kStart,
                            .old_address = kStart,
                            .old_size = 8192})},
      changes);
  uint64_t alive = 0;
  HeapLedger ledger([&](const HeapChange& change, const HeapOrigin&) {
    if (change.adds_alive()) alive += change.bytes;
    if (change.takes_back()) alive -= change.bytes;
  });
  MappedMemory mappings(ledger);
  UnreadableMemory memory;
  AgentChannel channel(made.bytes(), made.shape());
  channel.drain_changes(made_layout(), memory,
                        [&](const timer::Change& change, const Reading& reading) {
                          visit_lines(reading);
                          channel.block_in(change.slot);
                          apply(change, mappings);
                        });
  mappings.give_up(HeapEvent::Left, 0);
  ledger.write(0);
  if (alive != 0 || mappings.private_bytes() + mappings.shared_bytes() != 0) std::abort();
}

}  // namespace
}  // namespace truestack

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  truestack::read_changed_samples({data, size});
  truestack::read_changed_heap({data, size});
  return 0;
}
