#include "formats/vmprof/records.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "formats/io/limits.h"

namespace truestack::vmprof {
namespace {

Widths widths_of(Input& input) {
  const auto widths = find_widths(input.peek(40));
  expect(widths.has_value());
  return *widths;
}

bool has_slots(Input& input, Widths widths) {
  const std::string_view start = input.peek(48);
  return widths.word == 8 && start.size() == 48 && load_integer(start.substr(40)) <= 1;
}

}  // namespace

std::optional<Widths> find_widths(std::string_view start) {
  for (const size_t size : {size_t{8}, size_t{4}}) {
    if (start.size() < 3 * size) continue;
    const auto word = [&](size_t index) {
      return load_integer(start.substr(std::min(index * size, start.size()), size));
    };
    if (word(0) != 0 || word(1) != 3 || word(2) != 0 || word(4) > 1) continue;
    return Widths{size, word(4) == 1 ? 8 : size};  // 1 marks 64-bit Windows
  }
  return std::nullopt;
}

RecordReader::RecordReader(Input& input)
    : name_(input.name()),
      widths_(widths_of(input)),
      header_{.has_slots = has_slots(input, widths_)},
      reader_(input) {
  reader_.bytes(3 * widths_.word);
  header_.period_us = word();
  word();
}

std::string RecordReader::text() { return std::string(take_sized(reader_, word(), name_)); }

int64_t RecordReader::unix_time() {
  const auto seconds = static_cast<int64_t>(reader_.integer(8));
  const auto microseconds = static_cast<int64_t>(reader_.integer(8));
  reader_.bytes(8);  // the zone's name
  expect(seconds >= 0 && seconds < 9'000'000'000 && microseconds >= 0 && microseconds <= 1'000'000);
  return seconds * 1'000'000'000 + microseconds * 1000;
}

const Record* RecordReader::next() {
  if (has_ended_ || reader_.at_end()) return nullptr;
  record_.time_ns.reset();
  if (header_.has_slots) {
    read_slots();
    return &record_;
  }
  record_.marker = static_cast<Marker>(reader_.byte());
  switch (record_.marker) {
    case kSample:
      read_sample();
      break;
    case kPythonSymbol:
    case kNativeSymbol:
      record_.id = address();
      record_.text = text();
      break;
    case kTrailer:
      read_trailer();
      break;
    case kInterpreter:
      record_.text = reader_.bytes(reader_.byte());
      break;
    case kHeader:
      read_header();
      break;
    case kStartTime:
      record_.time_ns = unix_time();
      break;
    case kMetadata:
      record_.key = text();
      record_.text = text();
      break;
    default:
      throw Malformed();
  }
  return &record_;
}

void RecordReader::read_header() {
  expect(!has_samples_);
  const auto version = static_cast<unsigned>(reader_.integer(2, true));
  if (version > kNewestVersion) {
    throw Error(fmt::format(
        "{} has vmprof's format version {}, and this truestack reads up to {}. Upgrade truestack.",
        name_, version, kNewestVersion));
  }
  header_.version = version;
  header_.mode = version >= 4 ? reader_.byte() : 0;
  record_.text = reader_.bytes(reader_.byte());
  const bool is_pypy = record_.text == "pypy";
  if (version == 3) header_.mode |= kMemory;
  if (version == 2 || (version > 2 && is_pypy)) header_.mode |= kTagged;
}

void RecordReader::read_words() {
  const uint64_t count = word();
  kDepthLimit.check(header_.has(kLines) || header_.has(kTagged) ? count / 2 : count, name_);
  record_.words.resize(count);
  for (uint64_t& value : record_.words) value = address();
}

void RecordReader::read_sample() {
  has_samples_ = true;
  expect(word() == 1);  // a fork of vmprof has a time here
  read_words();
  if (header_.version >= 1) record_.thread = address();
  if (header_.has(kMemory)) record_.resident_kib = address();
  if (header_.version >= 7) {
    record_.time_ns = static_cast<int64_t>(reader_.integer(8));
    expect(*record_.time_ns >= 0);
  }
}

void RecordReader::read_slots() {
  record_.marker = kSample;
  record_.count = word();
  kSampleLimit.check(record_.count, name_);
  read_words();
  if (record_.count > 0) return;
  record_.marker = kTrailer;
  read_trailer();
}

void RecordReader::read_trailer() {
  record_.text.clear();
  if (header_.version >= 5) record_.time_ns = unix_time();
  while (header_.version <= 1 && !reader_.at_end()) {
    record_.text += static_cast<char>(reader_.byte());
    kLineLimit.check(record_.text.size(), name_);
  }
  has_ended_ = true;
}

}  // namespace truestack::vmprof
