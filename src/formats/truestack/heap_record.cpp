#include "formats/truestack/heap_record.h"

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "formats/io/bytes.h"

namespace truestack {

// Times are subtracted as unsigned numbers, because those in a damaged file may overflow.
void HeapRecord::add(const HeapChange& change) {
  const auto time = static_cast<uint64_t>(change.time_ns);
  const auto add_signed = [&](Column column, uint64_t difference) {
    append_varint(columns_.at(column),
                  protozero::encode_zigzag64(static_cast<int64_t>(difference)));
  };
  add_signed(kTime, time - std::exchange(last_time_, time));
  add_signed(kAge, time - static_cast<uint64_t>(change.born_ns));
  append_varint(columns_[kBytes], change.bytes);
  append_varint(columns_[kCount], change.count);
  append_varint(columns_[kThread], index_of(change.thread));
  append_varint(columns_[kStack], index_of(change.stack));
  append_varint(columns_[kEvent], index_of(change.event));
}

size_t HeapRecord::size() const {
  size_t bytes = 0;
  for (const std::string& column : columns_) bytes += column.size();
  return bytes;
}

std::string HeapRecord::take() {
  std::string body;
  for (uint32_t i = 0; i < kColumnCount; ++i) {
    protozero::pbf_writer(body).add_bytes(i + 1, columns_.at(i));
    columns_.at(i).clear();
  }
  last_time_ = 0;
  return body;
}

void HeapRecord::read(std::string_view body, const std::function<void(const HeapChange&)>& visit) {
  std::array<std::string_view, kColumnCount> columns;
  for (protozero::pbf_reader message(body.data(), body.size()); message.next();) {
    const uint32_t tag = message.tag();
    if (tag > kColumnCount) {
      message.skip();
      continue;
    }
    expect(message.wire_type() == protozero::pbf_wire_type::length_delimited);
    const protozero::data_view bytes = message.get_view();
    columns.at(tag - 1) = {bytes.data(), bytes.size()};
  }
  const auto take_number = [&](Column column) {
    std::string_view& rest = columns.at(column);
    const char* next = rest.data();
    const uint64_t number = protozero::decode_varint(&next, std::to_address(rest.end()));
    rest.remove_prefix(static_cast<size_t>(next - rest.data()));
    return number;
  };
  const auto take_signed = [&](Column column) {
    return static_cast<uint64_t>(protozero::decode_zigzag64(take_number(column)));
  };
  for (uint64_t time = 0; !columns[kTime].empty();) {
    time += take_signed(kTime);
    HeapChange change{.time_ns = static_cast<int64_t>(time),
                      .born_ns = static_cast<int64_t>(time - take_signed(kAge)),
                      .bytes = take_number(kBytes),
                      .count = take_number(kCount)};
    const uint64_t thread = take_number(kThread);
    const uint64_t stack = take_number(kStack);
    const uint64_t event = take_number(kEvent);
    expect(thread <= UINT32_MAX && stack <= UINT32_MAX);
    if (event > index_of(HeapEvent::Found)) continue;  // from a later release
    change.thread = static_cast<ThreadId>(thread);
    change.stack = static_cast<StackId>(stack);
    change.event = static_cast<HeapEvent>(event);
    visit(change);
  }
}

}  // namespace truestack
