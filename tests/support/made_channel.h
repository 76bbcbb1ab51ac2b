#pragma once

#include <cstring>
#include <memory>

#include "engines/timer/channel.h"

namespace truestack {

// The memory that an agent would share, with two lanes, and some records for it.
class MadeChannel {
 public:
  static constexpr uint64_t kKey = 77;

  explicit MadeChannel(bool is_for_heap = false) : shape_{"", kRingBytes, is_for_heap ? 1U : 0U} {
    header().version = 0x030D01F0;
  }

  const timer::Shape& shape() const { return shape_; }
  timer::Header& header() { return memory_->header; }
  std::span<char> bytes() { return {reinterpret_cast<char*>(memory_.get()), start_of_ring(2)}; }
  std::span<char> ring(size_t lane) { return bytes().subspan(start_of_ring(lane), kRingBytes); }

  void write(size_t lane, std::string_view record) {
    const uint64_t size = record.size();
    std::string framed(reinterpret_cast<const char*>(&size), sizeof size);
    framed.append(record).resize(timer::room_for_record(size));
    write_raw(lane, framed);
  }

  void write_raw(size_t lane, std::string_view raw) {
    uint64_t& written = header().lanes.at(lane).written;
    for (const char byte : raw) ring(lane)[written++ % kRingBytes] = byte;
  }

  // A function called "work" in "a.py", of two instructions.
  static std::string code() {
    const auto made = std::make_unique<ts_code>();
    *made = {.kind = TS_CODE, .key = kKey, .first_line = 1};
    const std::array<std::string_view, TS_PART_COUNT> parts{"work", "a.py", "\x81\x01", "\1\1\1\1"};
    std::string data;
    for (size_t i = 0; i < parts.size(); ++i) {
      made->parts[i] = {.object = 8,
                        .size = static_cast<uint32_t>(parts.at(i).size()),
                        .width = 1,
                        .is_copied = 1};
      data += parts.at(i);
    }
    return std::string(reinterpret_cast<const char*>(made.get()), offsetof(ts_code, data)) + data;
  }

  // One frame of that function, of the `frame_count` that it claims.
  static std::string event(uint64_t time_ns, uint32_t frame_count = 1) {
    const auto made = std::make_unique<timer::Event>();
    *made = {.kind = TS_EVENT, .tid = 5, .time_ns = time_ns, .ticks = 4, .state_count = 1};
    made->states[0].frame_count = frame_count;
    made->frames[0] = {.code = kKey};
    return {reinterpret_cast<const char*>(made.get()),
            offsetof(timer::Event, frames) + sizeof(ts_frame)};
  }

  static std::string change(const timer::Change& made) {
    return {reinterpret_cast<const char*>(&made), sizeof made};
  }

 private:
  static constexpr size_t kRingBytes = timer::timer_shape(false).ring_bytes;

  struct Shared {
    timer::Header header;
    std::array<char, timer::slots_in_levels(1) * sizeof(uint64_t) + 2 * kRingBytes> rest;
  };

  size_t start_of_ring(size_t lane) const {
    return sizeof(timer::Header) + shape_.table_bytes() + lane * kRingBytes;
  }

  timer::Shape shape_;
  std::unique_ptr<Shared> memory_ = std::make_unique<Shared>();
};

class UnreadableMemory final : public Memory {
 public:
  void read_all(std::span<Transfer> /*transfers*/) override {}
};

}  // namespace truestack
