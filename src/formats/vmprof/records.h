#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/bytes.h"

namespace truestack::vmprof {

enum Marker : uint8_t {
  kSample = 1,
  kPythonSymbol,
  kTrailer,
  kInterpreter,
  kHeader,
  kStartTime,
  kMetadata,
  kNativeSymbol,
};

enum ModeBit : uint8_t { kMemory = 1, kLines = 2, kNative = 4, kTagged = 8, kWallClock = 16 };

constexpr unsigned kNewestVersion = 7;

// In 2015, stacks held native addresses, and Python frames had ids from here up.
constexpr uint64_t kFirstVirtualId = 0x7000'0000'0000'0000;

// The sizes of a C long and of a pointer on the machine that recorded.
struct Widths {
  size_t word;
  size_t address;
};

// From the five words that every version starts with.
std::optional<Widths> find_widths(std::string_view start);

struct Header {
  uint64_t period_us = 0;
  unsigned version = 0;
  unsigned mode = 0;
  bool has_slots = false;  // the layout before there were markers

  bool has(ModeBit bit) const { return (mode & bit) != 0; }
};

// Only the fields that its marker has are set.
struct Record {
  Marker marker = kSample;
  uint64_t count = 1;
  std::vector<uint64_t> words;  // innermost first
  uint64_t thread = 0;
  uint64_t resident_kib = 0;
  std::optional<int64_t> time_ns;
  uint64_t id = 0;
  std::string key;
  std::string text;  // a name, a value, or the memory map that ends a file from 2015
};

// Splits a file of any version into records. Throws Malformed.
class RecordReader {
 public:
  explicit RecordReader(Input& input);

  // Null at the end. It lasts until the next call.
  const Record* next();

  // Complete once the first sample has come.
  const Header& header() const { return header_; }

 private:
  uint64_t word() { return reader_.integer(widths_.word); }
  uint64_t address() { return reader_.integer(widths_.address); }
  std::string text();
  int64_t unix_time();
  void read_header();
  void read_words();
  void read_sample();
  void read_slots();
  void read_trailer();

  const std::string& name_;
  Widths widths_;
  Header header_;
  ByteReader reader_;
  Record record_;
  bool has_samples_ = false;
  bool has_ended_ = false;
};

}  // namespace truestack::vmprof
