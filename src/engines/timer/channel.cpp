#include "engines/timer/channel.h"

#include <algorithm>
#include <cstring>

#include "cpython/layout/offsets.h"

namespace truestack {
namespace {

using timer::Change;
using timer::Event;

constexpr size_t kWord = sizeof(uint64_t);

template <typename Record>
const Record& record_at(const uint64_t* words) {
  return *reinterpret_cast<const Record*>(words);
}

bool is_whole(const ts_code& code, uint64_t size) {
  uint64_t expected = offsetof(ts_code, data);
  if (size < expected) return false;
  for (const ts_part& part : code.parts) {
    const bool has_width = part.width == 1 || part.width == 2 || part.width == 4;
    if (part.is_copied == 0) continue;
    if (!has_width || part.size > TS_MAX_PART_BYTES || part.size % part.width != 0) return false;
    expected += part.size;
  }
  // Bytecode that lies within its code object is read by this size.
  return size == expected && code.parts[TS_BYTECODE].size <= 8 * 1024 * 1024 &&
         std::ranges::all_of(std::span(code.parts).first(TS_BYTECODE), &ts_part::object);
}

bool is_whole(const Event& event, uint64_t size) {
  if (size < offsetof(Event, frames) || size > sizeof(Event) || event.state_count > TS_MAX_STATES ||
      event.tid <= 0)
    return false;
  uint64_t frame_count = 0;
  for (const ts_state& state : std::span(event.states).first(event.state_count))
    frame_count += state.frame_count;
  return size >= offsetof(Event, frames) + frame_count * sizeof(ts_frame) &&
         std::all_of(event.frames, event.frames + frame_count, [](const ts_frame& frame) {
           return frame.owner <= TS_SHIM && frame.unit >= -1;
         });
}

bool is_whole(const ts_capture& capture, uint64_t size) {
  return size >= offsetof(ts_capture, stack) && capture.kernel_count == 0;
}

bool is_whole(const Change& change, uint64_t size, size_t slot_count) {
  constexpr uint64_t kAddressSpace = uint64_t{1} << 57U;
  constexpr uint64_t kLargestBlock = uint64_t{1} << 44U;
  if (size != sizeof change || change.what >= timer::Happening::Count || change.slot >= slot_count)
    return false;
  if (change.what == timer::Happening::Allocated)
    return change.tid > 0 && change.size != 0 && change.size < kLargestBlock;
  return std::max({change.address, change.size, change.old_address, change.old_size}) <
         kAddressSpace;
}

std::vector<std::string> arguments_in(const timer::Header& header) {
  const size_t size = header.command_size;
  const std::string text(header.command.data(), std::min(size, header.command.size()));
  std::vector<std::string> arguments;
  for (std::string_view rest = text; !rest.empty();) arguments.emplace_back(take_until(rest, '\0'));
  return arguments;
}

}  // namespace

AgentChannel::AgentChannel(std::span<char> memory, const timer::Shape& shape)
    : header_(*reinterpret_cast<timer::Header*>(memory.data())),
      table_(reinterpret_cast<uint64_t*>(&header_ + 1), shape.table_bytes() / kWord),
      rings_(memory.subspan(sizeof(timer::Header) + shape.table_bytes())),
      ring_bytes_(shape.ring_bytes),
      read_(std::min<size_t>(rings_.size() / ring_bytes_, timer::kMostLanes)) {}

std::optional<Program::Heritage> AgentChannel::heritage() const {
  const PythonVersion version{header_.version, header_.is_free_threaded != 0};
  const auto published = header_.published;
  const std::optional<Layout> layout = published_layout(version, published);
  if (!layout) return std::nullopt;
  return Program::Heritage{.runtime = {Address{header_.runtime}, version, *layout},
                           .identity_at = {Address{header_.identity_at}, header_.identity.size()},
                           .identity = {header_.identity.data(), header_.identity.size()},
                           .command = join_command(arguments_in(header_))};
}

uint64_t AgentChannel::block_in(uint32_t slot) const {
  return std::atomic_ref(table_[slot]).load() & ~timer::kBeingFreed;
}

void AgentChannel::close() { std::atomic_ref(header_.is_over) = 1; }

void AgentChannel::copy_lane(size_t lane) {
  const uint64_t written = std::atomic_ref(header_.lanes.at(lane).written).load();
  const uint64_t size = written - read_[lane];
  if (size == 0 || size > ring_bytes_ || size % kWord != 0) return;
  const char* ring = &rings_[lane * ring_bytes_];
  const uint64_t start = read_[lane] % ring_bytes_;
  const uint64_t first = std::min(size, ring_bytes_ - start);
  words_.resize(words_.size() + size / kWord);
  char* copy = reinterpret_cast<char*>(words_.data() + words_.size()) - size;
  std::memcpy(copy, ring + start, first);
  std::memcpy(copy + first, ring, size - first);
}

// Code is taken at once. The rest waits for that of the other lanes. Returns the end of what is
// done with: a record stays in its lane until all that belongs to it has come.
size_t AgentChannel::sort_out(size_t first, const Layout& layout, Memory& memory,
                              uint64_t next_change) {
  Pending next;
  size_t done = first;
  for (size_t at = first; at < words_.size();) {
    const uint64_t size = words_[at++];
    if (size < kWord || size > (words_.size() - at) * kWord) return words_.size();
    const uint64_t* record = &words_[at];
    const auto kind = record_at<Event>(record).kind;
    if (kind == TS_CODE && is_whole(record_at<ts_code>(record), size)) {
      decoder_.add_code(record_at<ts_code>(record), layout, memory);
    } else if (kind == TS_CAPTURE && is_whole(record_at<ts_capture>(record), size)) {
      next = {.capture = at, .capture_bytes = size};
    } else if (kind == TS_EVENT && is_whole(record_at<Event>(record), size)) {
      next.order = record_at<Event>(record).time_ns;
      next.event = at;
      if (table_.empty()) pending_.push_back(std::exchange(next, {}));
    } else if (kind == timer::kChangeKind &&
               is_whole(record_at<Change>(record), size, table_.size())) {
      const auto& change = record_at<Change>(record);
      if (change.sequence >= next_change) return done;
      if (next.order != change.time_ns) next = {};
      next.order = change.sequence;
      next.change = at;
      pending_.push_back(std::exchange(next, {}));
    }
    at += (size + kWord - 1) / kWord;
    if (next.event == 0 && next.capture == 0) done = at;
  }
  return done;
}

// Whatever has led to a change was in its lane before that change got its number.
void AgentChannel::collect(const Layout& layout, Memory& memory) {
  const uint64_t next_change = read(&timer::Header::sequence);
  words_.clear();
  pending_.clear();
  for (size_t lane = 0; lane < read_.size(); ++lane) {
    const size_t first = words_.size();
    copy_lane(lane);
    if (words_.size() == first) continue;
    read_[lane] += (sort_out(first, layout, memory, next_change) - first) * kWord;
    std::atomic_ref(header_.lanes.at(lane).read).store(read_[lane], std::memory_order_release);
  }
  std::ranges::sort(pending_, {}, &Pending::order);
}

Reading AgentChannel::decode(const Pending& pending) {
  if (pending.event == 0) return {};
  const auto& event = record_at<Event>(&words_[pending.event]);
  Reading reading = decoder_.decode({event.states, event.state_count}, event.frames);
  reading.system_name = {event.name.data(), strnlen(event.name.data(), event.name.size())};
  if (pending.capture_bytes == 0) return reading;
  const std::string_view record(reinterpret_cast<const char*>(&words_[pending.capture]),
                                pending.capture_bytes);
  reading.capture = decode_capture(record, event.time_ns).value_or(Capture());
  return reading;
}

void AgentChannel::renew_code() {
  if (!decoder_.is_full()) return;
  ++std::atomic_ref(header_.code_epoch);
  decoder_.start_over();
}

void AgentChannel::drain(const Layout& layout, Memory& memory,
                         const std::function<void(const OwnSample&)>& take) {
  collect(layout, memory);
  for (const Pending& pending : pending_) {
    const auto& event = record_at<Event>(&words_[pending.event]);
    if (event.ticks != 0)
      take({event.tid, static_cast<int64_t>(event.time_ns & INT64_MAX), event.ticks,
            decode(pending)});
  }
  renew_code();
}

void AgentChannel::drain_changes(const Layout& layout, Memory& memory, const TakeChange& take) {
  collect(layout, memory);
  for (const Pending& pending : pending_)
    take(record_at<Change>(&words_[pending.change]), decode(pending));
  renew_code();
}

}  // namespace truestack
