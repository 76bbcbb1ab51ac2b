#include "formats/tachyon/contents.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "formats/common/naming.h"
#include "formats/common/units.h"
#include "formats/io/bytes.h"
#include "formats/io/limits.h"
#include "formats/tachyon/layout.h"

namespace truestack::tachyon {
namespace {

// Pre-releases of 3.15 have a narrow sample count, and the same version number.
struct Header {
  bool is_wide = false;
  std::string python;
  uint64_t interval_us = 0;
  uint64_t samples = 0;
  uint64_t strings_at = 0;
  uint64_t frames_at = 0;
  uint64_t compression = 0;
  uint64_t config = 0;

  bool is_plausible() const {
    return kHeaderBytes <= strings_at && strings_at <= frames_at && compression <= 1;
  }
};

Header decode_header(std::string_view bytes, bool big_endian, bool is_wide) {
  ByteReader reader(bytes.substr(8));
  Header header{.is_wide = is_wide};
  const std::array<unsigned, 4> python{reader.byte(), reader.byte(), reader.byte(), reader.byte()};
  if (python[0] != 0) header.python = fmt::format("{}.{}.{}", python[0], python[1], python[2]);
  reader.bytes(8);  // the start, on the clock of one boot
  header.interval_us = reader.integer(8, big_endian);
  header.samples = reader.integer(is_wide ? 8 : 4, big_endian);
  reader.bytes(4);  // the number of threads
  header.strings_at = reader.integer(8, big_endian);
  header.frames_at = reader.integer(8, big_endian);
  header.compression = reader.integer(4, big_endian);
  header.config = reader.integer(4, big_endian);
  return header;
}

// The wrong layout moves an offset into the upper half of its field.
Header choose_header(std::string_view bytes, bool big_endian) {
  Header wide = decode_header(bytes, big_endian, true);
  Header narrow = decode_header(bytes, big_endian, false);
  expect(wide.is_plausible() || narrow.is_plausible());
  if (!narrow.is_plausible()) return wide;
  return wide.is_plausible() && wide.frames_at <= narrow.frames_at ? wide : narrow;
}

struct FrameEntry {
  uint64_t file = 0;
  uint64_t name = 0;
  Frame place;
};

int32_t known_or_not(int64_t value) {
  return value >= 0 && value <= INT32_MAX ? static_cast<int32_t>(value) : kUnknown;
}

FrameEntry take_frame(ByteReader& reader, bool has_columns) {
  const auto take_signed = [&] { return protozero::decode_zigzag64(reader.varint() & UINT32_MAX); };
  FrameEntry entry{.file = reader.varint(), .name = reader.varint()};
  Frame& place = entry.place;
  place.line = known_or_not(take_signed());
  if (!has_columns) return entry;
  const int64_t more_lines = take_signed();
  place.column = known_or_not(take_signed());
  const int64_t more_columns = take_signed();
  if (place.line != kUnknown) place.end_line = known_or_not(place.line + more_lines);
  if (place.column != kUnknown) place.end_column = known_or_not(place.column + more_columns);
  if (const int32_t opcode = reader.byte(); opcode != kNoOpcode) place.opcode = opcode;
  return entry;
}

// Whether `table` is exactly `count` entries.
bool holds_frames(std::string_view table, uint64_t count, bool has_columns) {
  ByteReader reader(table);
  try {
    for (; count > 0; --count) take_frame(reader, has_columns);
  } catch (const Malformed&) {
    return false;
  }
  return reader.at_end();
}

// Up to the first entry that is not sound.
std::vector<FrameId> read_frames(std::string_view table, bool has_columns,
                                 const std::vector<std::string_view>& strings, Stacks& stacks,
                                 const std::string& name) {
  std::vector<FrameId> frames;
  RepeatMeter repeats(name);
  try {
    for (ByteReader reader(table); !reader.at_end();) {
      FrameEntry entry = take_frame(reader, has_columns);
      expect(entry.file < strings.size() && entry.name < strings.size());
      repeats.add(strings[entry.name].size() + strings[entry.file].size());
      entry.place.function = intern_function(stacks, strings[entry.name], strings[entry.file]);
      frames.push_back(stacks.intern(entry.place));
      kTableLimit.check(frames.size(), name);
    }
  } catch (const Malformed&) {
    return frames;
  }
  return frames;
}

// The statistics block at the end of `bytes`, or nothing.
std::string_view find_statistics(std::string_view bytes, bool big_endian) {
  if (bytes.size() < 32 || bytes.substr(bytes.size() - 16, 8) != kStatisticsMagic) return {};
  const uint64_t size = load_integer(bytes.substr(bytes.size() - 4), big_endian);
  return size >= 32 && size <= bytes.size() ? bytes.substr(bytes.size() - size) : "";
}

void read_statistics(std::string_view block, bool big_endian, uint64_t samples, Info& info) {
  const auto number = [&](size_t at) {
    const auto value = std::bit_cast<double>(load_integer(block.substr(at, 8), big_endian));
    return std::isfinite(value) && value > 0 ? value : 0.0;
  };
  const double ticks = number(0) * number(8);
  info.duration_ns = nearest_integer(number(0) * 1e9);
  info.quality.ticks = nearest_integer(ticks);
  info.quality.observations = samples;
  if (block.size() < kStatisticsBytes) return;
  if ((load_integer(block.substr(32, 4), big_endian) & 3U) != 3) return;
  // Tachyon counts failed and missed ticks. Each would have given as many samples as the others.
  const double made = (1 - number(16) / 100) * (1 - number(24) / 100);
  if (made > 0 && made <= 1) {
    info.quality.lost = nearest_integer(static_cast<double>(samples) * (1 / made - 1));
  }
}

Header read_header(std::string_view start, bool big_endian, const std::string& name) {
  if (start.size() < kHeaderBytes) throw Malformed(true);
  if (start.find_first_not_of('\0') == std::string_view::npos) {
    throw Error(fmt::format(
        "{} looks like an unfinished file from Tachyon, which writes all names last. Record it "
        "again, and stop Tachyon with Ctrl-C rather than by killing it.",
        name));
  }
  if (const uint64_t version = load_integer(start.substr(4, 4), big_endian); version != kVersion) {
    throw Error(
        fmt::format("{} has Tachyon's format version {}, and this truestack reads {}. "
                    "Upgrade truestack.",
                    name, version, kVersion));
  }
  return choose_header(start, big_endian);
}

}  // namespace

Contents read_contents(const Spool& file, const std::string& name, Profile& profile) {
  const std::string start = file.read(0, kHeaderBytes);
  const bool big_endian = start.starts_with("TACH");
  const Header header = read_header(start, big_endian, name);
  kSampleLimit.check(header.samples, name);
  if (header.frames_at >= file.size()) throw Malformed(true);
  kWholeFileLimit.check(file.size() - header.strings_at, name);
  const std::string tables = file.read(header.strings_at, file.size());

  std::vector<std::string_view> strings;
  const uint64_t string_bytes = header.frames_at - header.strings_at;
  for (ByteReader reader(std::string_view(tables).substr(0, string_bytes)); !reader.at_end();) {
    strings.push_back(take_sized(reader, reader.varint(), name));
    kTableLimit.check(strings.size(), name);
  }

  Contents contents{.big_endian = big_endian,
                    .compressed = header.compression == 1,
                    .samples = header.samples,
                    .records_end = header.strings_at};
  std::string_view table = std::string_view(tables).substr(string_bytes);
  bool has_columns = true;
  if (table.size() >= kFooterBytes) {
    const std::string_view footer = table.substr(table.size() - kFooterBytes);
    std::string_view entries = table.substr(0, table.size() - kFooterBytes);
    const std::string_view statistics = find_statistics(entries, big_endian);
    entries.remove_suffix(statistics.size());
    const uint64_t count = load_integer(footer.substr(4, 4), big_endian);
    has_columns = header.is_wide || holds_frames(entries, count, true);
    contents.is_whole = load_integer(footer.substr(0, 4), big_endian) == strings.size() &&
                        holds_frames(entries, count, has_columns);
    if (contents.is_whole) table = entries;
    if (!statistics.empty()) read_statistics(statistics, big_endian, header.samples, profile.info);
  }
  // Without its footer, a pre-release's file doesn't tell how long a frame entry is.
  if (!contents.is_whole && !header.is_wide) throw Malformed(true);
  contents.frames = read_frames(table, has_columns, strings, profile.stacks, name);
  contents.process =
      profile.processes.add({.python_version = profile.stacks.intern(header.python)});

  Info& info = profile.info;
  if (header.interval_us > 0) {
    info.measure().period_ns = nearest_integer(static_cast<double>(header.interval_us) * 1e3);
  }
  info.measure().mode = kModes.at(header.config & 7U);
  info.has_times = true;
  return contents;
}

}  // namespace truestack::tachyon
