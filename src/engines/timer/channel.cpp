#include "engines/timer/channel.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "cpython/layout/offsets.h"

namespace truestack {
namespace {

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
      event.tid <= 0 || event.ticks == 0)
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

std::vector<std::string> arguments_in(const timer::Header& header) {
  const size_t size = header.command_size;
  const std::string text(header.command.data(), std::min(size, header.command.size()));
  std::vector<std::string> arguments;
  for (std::string_view rest = text; !rest.empty();) arguments.emplace_back(take_until(rest, '\0'));
  return arguments;
}

}  // namespace

AgentChannel::AgentChannel(std::span<char> memory, bool is_native)
    : header_(*reinterpret_cast<timer::Header*>(memory.data())),
      rings_(memory.subspan(sizeof(timer::Header))),
      ring_bytes_(timer::ring_bytes(is_native)),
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

bool AgentChannel::has_retired() const { return std::atomic_ref(header_.has_retired).load() != 0; }
uint64_t AgentChannel::dropped() const { return std::atomic_ref(header_.dropped).load(); }
void AgentChannel::close() { std::atomic_ref(header_.is_over) = 1; }

void AgentChannel::copy_lane(size_t lane) {
  timer::LaneCursors& cursors = header_.lanes.at(lane);
  const uint64_t written = std::atomic_ref(cursors.written).load(std::memory_order_acquire);
  const uint64_t size = written - read_[lane];
  if (size == 0 || size > ring_bytes_ || size % kWord != 0) return;
  const char* ring = &rings_[lane * ring_bytes_];
  const uint64_t start = read_[lane] % ring_bytes_;
  const uint64_t first = std::min(size, ring_bytes_ - start);
  words_.resize(words_.size() + size / kWord);
  char* copy = reinterpret_cast<char*>(words_.data() + words_.size()) - size;
  std::memcpy(copy, ring + start, first);
  std::memcpy(copy + first, ring, size - first);
  std::atomic_ref(cursors.read).store(read_[lane] = written, std::memory_order_release);
}

// Code is taken at once. Samples wait for those of the other lanes.
void AgentChannel::sort_out(size_t first, const Layout& layout, Memory& memory) {
  Pending next;
  for (size_t at = first; at + 1 < words_.size();) {
    const uint64_t size = words_[at++];
    if (size < kWord || size > (words_.size() - at) * kWord) return;
    const uint64_t* record = &words_[at];
    const auto kind = record_at<Event>(record).kind;
    if (kind == TS_CODE && is_whole(record_at<ts_code>(record), size)) {
      decoder_.add_code(record_at<ts_code>(record), layout, memory);
    } else if (kind == TS_CAPTURE && is_whole(record_at<ts_capture>(record), size)) {
      next = {.capture = at, .capture_bytes = size};
    } else if (kind == TS_EVENT && is_whole(record_at<Event>(record), size)) {
      next.time_ns = record_at<Event>(record).time_ns;
      next.event = at;
      pending_.push_back(std::exchange(next, {}));
    }
    at += (size + kWord - 1) / kWord;
  }
}

OwnSample AgentChannel::decode(const Pending& pending) {
  const auto& event = record_at<Event>(&words_[pending.event]);
  OwnSample sample{event.tid, static_cast<int64_t>(event.time_ns & INT64_MAX), event.ticks,
                   decoder_.decode({event.states, event.state_count}, event.frames)};
  sample.reading.system_name = {event.name.data(), strnlen(event.name.data(), event.name.size())};
  if (pending.capture_bytes == 0) return sample;
  const std::string_view record(reinterpret_cast<const char*>(&words_[pending.capture]),
                                pending.capture_bytes);
  sample.reading.capture = decode_capture(record, event.time_ns).value_or(Capture());
  return sample;
}

void AgentChannel::drain(const Layout& layout, Memory& memory,
                         const std::function<void(const OwnSample&)>& take) {
  words_.clear();
  pending_.clear();
  for (size_t lane = 0; lane < read_.size(); ++lane) {
    const size_t first = words_.size();
    copy_lane(lane);
    sort_out(first, layout, memory);
  }
  std::ranges::sort(pending_, {}, &Pending::time_ns);
  for (const Pending& pending : pending_) take(decode(pending));
  if (!decoder_.is_full()) return;
  ++std::atomic_ref(header_.code_epoch);
  decoder_.start_over();
}

}  // namespace truestack
