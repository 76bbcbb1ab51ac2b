#include "formats/perf/data_records.h"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/quantity.h"
#include "formats/io/bytes.h"
#include "formats/io/limits.h"
#include "native/elf/elf_file.h"

namespace truestack::perf {
namespace {

// Newer than some kernel headers that we build with.
constexpr uint64_t kFormatLost = 1U << 4U;
constexpr uint16_t kMappingHasBuildId = 1U << 14U;
constexpr uint16_t kBuildIdHasSize = 1U << 15U;
constexpr uint32_t kRecordUserChain = 22;                           // CALLCHAIN_DEFERRED
constexpr uint64_t kContextDeferred = static_cast<uint64_t>(-640);  // USER_DEFERRED

constexpr size_t kBuildIdBytes = 20;
constexpr Limit kEventLimit{10'000, "kinds of event"};
constexpr uint16_t kDefaultMaxStack = 127;
constexpr size_t kLongestUserChain = 510;   // the kernel's UNWIND_MAX_ENTRIES
constexpr size_t kLongestThreadName = 255;  // the kernel's have 15 bytes

std::string until_nul(std::string_view bytes) {
  return std::string(bytes.substr(0, bytes.find('\0')));
}

std::string take_string(ByteReader& reader) { return until_nul(reader.bytes(reader.integer(4))); }

int32_t take_id(ByteReader& reader) { return static_cast<int32_t>(reader.integer(4)); }

// The bytes that those of `fields` take which are in `among`.
size_t size_of(uint64_t fields, uint64_t among) {
  return 8 * static_cast<size_t>(std::popcount(fields & among));
}

// For a file that ends before its names.
std::string default_name(const perf_event_attr& attributes) {
  constexpr std::array<std::string_view, 6> kHardware{
      "cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"};
  constexpr std::array<std::string_view, 4> kSoftware{"cpu-clock", "task-clock", "page-faults",
                                                      "context-switches"};
  const uint64_t number = attributes.config & UINT32_MAX;  // the rest is the kind of core
  if (attributes.type == PERF_TYPE_HARDWARE && number < kHardware.size())
    return std::string(kHardware.at(number));
  if (attributes.type == PERF_TYPE_SOFTWARE && number < kSoftware.size())
    return std::string(kSoftware.at(number));
  return fmt::format("event-{}-{:#x}", attributes.type, attributes.config);
}

void skip_counters(ByteReader& reader, uint64_t format) {
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? reader.integer(8) : 1;
  expect(count <= UINT16_MAX);
  reader.bytes(size_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING) +
               count * (8 + size_of(format, PERF_FORMAT_ID | kFormatLost)));
}

void take_chain(ByteReader& reader, bool in_kernel, Record& sample) {
  bool is_return = false;
  for (uint64_t left = reader.integer(8); left > 0; --left) {
    const uint64_t address = reader.integer(8);
    if (address == kContextDeferred && left > 1) {
      sample.cookie = reader.integer(8);
      --left;
    } else if (address >= PERF_CONTEXT_MAX) {
      in_kernel = address == PERF_CONTEXT_KERNEL;
      is_return = false;
    } else {
      sample.chain.push_back({address, in_kernel, std::exchange(is_return, true)});
    }
  }
}

std::optional<Record> decode_mapping(uint32_t type, uint16_t misc, std::string_view body) {
  if ((misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return std::nullopt;
  ByteReader reader(body);
  Record mapping{.kind = Record::Kind::Mapping, .pid = take_id(reader), .tid = take_id(reader)};
  mapping.start = reader.integer(8);
  mapping.size = reader.integer(8);
  mapping.file_offset = reader.integer(8);
  size_t name_offset = 32;
  if (type == PERF_RECORD_MMAP2) {
    const std::string_view identity = reader.bytes(32);
    const size_t size = std::min<size_t>(static_cast<uint8_t>(identity[0]), kBuildIdBytes);
    if ((misc & kMappingHasBuildId) != 0) mapping.build_id = to_hex(identity.substr(4, size));
    name_offset += identity.size();
  }
  mapping.name = until_nul(body.substr(name_offset));
  return mapping;
}

std::optional<Record> decode_other(uint32_t type, uint16_t misc, std::string_view body) {
  using Kind = Record::Kind;
  ByteReader reader(body);
  switch (type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return decode_mapping(type, misc, body);
    case PERF_RECORD_COMM:
      return Record{.kind = (misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Kind::Exec : Kind::Name,
                    .pid = take_id(reader),
                    .tid = take_id(reader),
                    .name = until_nul(body.substr(8, kLongestThreadName))};
    case PERF_RECORD_FORK: {
      Record fork{.kind = Kind::Fork, .pid = take_id(reader), .parent_pid = take_id(reader)};
      fork.tid = take_id(reader);
      fork.parent_tid = take_id(reader);
      return fork;
    }
    case kRecordUserChain: {
      Record chain{.kind = Kind::UserChain, .cookie = reader.integer(8)};
      take_chain(reader, false, chain);
      chain.is_truncated = chain.chain.size() == kLongestUserChain;
      return chain;
    }
    case PERF_RECORD_LOST:
      reader.integer(8);
      return Record{.kind = Kind::LostRecords, .size = reader.integer(8)};
    case PERF_RECORD_LOST_SAMPLES:
      return Record{.kind = Kind::LostSamples, .size = reader.integer(8)};
    default:
      return std::nullopt;
  }
}

// perf's own arguments come first.
std::string recorded_command(std::string_view arguments) {
  ByteReader reader(arguments);
  std::string command;
  bool has_begun = false;
  for (uint64_t left = reader.integer(4); left > 0; --left) {
    const std::string word = take_string(reader);
    if (has_begun) command += (command.empty() ? "" : " ") + word;
    has_begun = has_begun || word == "--";
  }
  return command;
}

}  // namespace

RecordHeader RecordHeader::of(std::string_view bytes) {
  ByteReader reader(bytes);
  const auto type = static_cast<uint32_t>(reader.integer(4));
  const auto misc = static_cast<uint16_t>(reader.integer(2));
  const size_t size = reader.integer(2);
  expect(size >= kSize);
  return {type, misc, size - kSize};
}

void Recording::add_event(std::string_view attributes, std::string_view ids) {
  expect(attributes.size() >= PERF_ATTR_SIZE_VER0);
  kEventLimit.check(events_.size() + 1, kSubject);
  perf_event_attr given{};
  std::memcpy(&given, attributes.data(), std::min(attributes.size(), sizeof given));
  const bool is_software = given.type == PERF_TYPE_SOFTWARE;
  uint64_t period = given.sample_period;
  if (given.freq != 0) {
    const bool is_clock = is_software && given.config <= PERF_COUNT_SW_TASK_CLOCK;
    period = is_clock && period != 0 ? kSecond / period : 0;
  }
  kWholeFileLimit.check(held_bytes_ += ids.size() / 8 * kEntryBytes, kSubject);
  for (ByteReader reader(ids); !reader.at_end();) events_by_id_[reader.integer(8)] = events_.size();
  events_.push_back({default_name(given), period, given.sample_type, given.read_format,
                     given.sample_max_stack != 0 ? given.sample_max_stack : kDefaultMaxStack,
                     given.sample_id_all != 0, is_software && given.config == PERF_COUNT_SW_DUMMY,
                     (given.sample_type & PERF_SAMPLE_STACK_USER) != 0 ||
                         (given.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) != 0});
}

void Recording::add_feature(uint64_t feature, std::string_view content) {
  constexpr uint64_t kBuildIds = 2;
  constexpr uint64_t kKernelRelease = 4;
  constexpr uint64_t kCommandLine = 11;
  constexpr uint64_t kEventNames = 12;
  constexpr uint64_t kFolder = 24;
  if (feature == kFolder) is_part_of_folder_ = true;
  if (ByteReader reader(content); feature == kKernelRelease) kernel_release_ = take_string(reader);
  if (feature == kCommandLine) command_ = recorded_command(content);
  if (feature == kEventNames) name_events(content);
  for (ByteReader reader(content); feature == kBuildIds && !reader.at_end();) {
    const RecordHeader header = RecordHeader::of(reader.bytes(RecordHeader::kSize));
    add_build_id(header.misc, reader.bytes(header.body_size));
  }
}

void Recording::name_events(std::string_view descriptions) {
  ByteReader reader(descriptions);
  const uint64_t count = reader.integer(4);
  const uint64_t attributes_size = reader.integer(4);
  for (size_t i = 0; i < std::min<uint64_t>(count, events_.size()); ++i) {
    reader.bytes(attributes_size);
    const uint64_t ids = reader.integer(4);
    events_[i].name = take_string(reader);
    reader.bytes(8 * ids);
  }
}

void Recording::add_build_id(uint16_t misc, std::string_view body) {
  constexpr size_t kPathOffset = 28;
  expect(body.size() > kPathOffset);
  const size_t size =
      (misc & kBuildIdHasSize) != 0 ? static_cast<uint8_t>(body[4 + kBuildIdBytes]) : kBuildIdBytes;
  kWholeFileLimit.check(held_bytes_ += body.size() + 2 * kEntryBytes, kSubject);
  build_ids_[until_nul(body.substr(kPathOffset))] =
      to_hex(body.substr(4, std::min(size, kBuildIdBytes)));
}

std::string Recording::build_id_of(const std::string& path) const {
  const auto found = build_ids_.find(path);
  return found == build_ids_.end() ? "" : found->second;
}

// perf sees to it that the id is at the same place for all events of a file.
size_t Recording::event_of(std::string_view body, bool is_sample) const {
  expect(!events_.empty());
  const uint64_t fields = events_[0].sample_fields;
  if (events_.size() == 1 || (fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) == 0) return 0;
  size_t skipped = 0;
  if ((fields & PERF_SAMPLE_IDENTIFIER) == 0) {
    skipped = size_of(
        fields, is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                          : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
  }
  expect(body.size() >= skipped + 8);
  const auto found = events_by_id_.find(
      load_integer(body.substr(is_sample ? skipped : body.size() - skipped - 8, 8)));
  expect(found != events_by_id_.end() || !is_sample);
  return found == events_by_id_.end() ? 0 : found->second;
}

Record Recording::decode_sample(uint16_t misc, std::string_view body) const {
  Record sample{.kind = Record::Kind::Sample, .event = event_of(body, true)};
  const EventType& event = events_[sample.event];
  const auto has = [&](uint64_t field) { return (event.sample_fields & field) != 0; };
  const bool in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;

  ByteReader reader(body);
  reader.bytes(size_of(event.sample_fields, PERF_SAMPLE_IDENTIFIER));
  const uint64_t address = has(PERF_SAMPLE_IP) ? reader.integer(8) : 0;
  if (has(PERF_SAMPLE_TID)) {
    sample.pid = take_id(reader);
    sample.tid = take_id(reader);
  }
  if (has(PERF_SAMPLE_TIME)) sample.time = reader.integer(8);
  reader.bytes(size_of(event.sample_fields, PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                                PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
  sample.period = has(PERF_SAMPLE_PERIOD) ? reader.integer(8) : event.period;
  if (has(PERF_SAMPLE_READ)) skip_counters(reader, event.read_format);
  if (has(PERF_SAMPLE_CALLCHAIN)) take_chain(reader, in_kernel, sample);
  sample.is_truncated = !sample.cookie && sample.chain.size() == event.max_stack;
  if (!has(PERF_SAMPLE_IP)) return sample;

  // With precise events, the chain starts where the interrupt came, a little after the event.
  if (sample.chain.empty() || sample.chain[0].in_kernel != in_kernel) {
    sample.chain.insert(sample.chain.begin(), {address, in_kernel, false});
  } else {
    sample.chain[0].value = address;
  }
  return sample;
}

void Recording::read_trailer(std::string_view body, Record& record) const {
  if (events_.empty() || !events_[0].has_trailers) return;
  const uint64_t fields = events_[event_of(body, false)].sample_fields;
  const size_t from_end =
      size_of(fields, PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                          PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
  expect(body.size() >= from_end);
  ByteReader reader(body.substr(body.size() - from_end));
  ByteReader ids(reader.bytes(size_of(fields, PERF_SAMPLE_TID)));
  if (record.kind == Record::Kind::UserChain && !ids.at_end()) {
    record.pid = take_id(ids);
    record.tid = take_id(ids);
  }
  if ((fields & PERF_SAMPLE_TIME) != 0) record.time = reader.integer(8);
}

std::optional<Record> Recording::decode(uint32_t type, uint16_t misc, std::string_view body) const {
  if (type == PERF_RECORD_SAMPLE) return decode_sample(misc, body);
  std::optional<Record> record = decode_other(type, misc, body);
  if (record) read_trailer(body, *record);
  return record;
}

}  // namespace truestack::perf
