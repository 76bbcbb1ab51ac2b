#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_writer.h"
#include "model/measure.h"
#include "os/io/output_file.h"

namespace truestack {

// All that a page knows: a JSON object, and columns of numbers. viewer/data/payload.js reads it.
//
// It is gzip in base 64, so no text of the profile is ever parsed as HTML. Inside are the JSON, a
// zero byte and the columns. A column holds all its lowest bytes, then all its next ones, and so
// on, which compresses about as well as the numbers' entropy allows.
class Payload {
 public:
  Payload() { json_.begin_object(); }
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  // Inside the object, ready for a field.
  JsonWriter& json() { return json_; }
  void add_unit(const Measure& measure);
  void add_modes(const std::vector<Mode>& modes);

  void add_integers(std::string_view name, std::span<const uint64_t> values);
  void add_reals(std::string_view name, std::span<const double> values);

  template <typename Rows, typename ValueOf>
  void add_integers(std::string_view name, const Rows& rows, ValueOf value_of) {
    std::vector<uint64_t> values;
    values.reserve(rows.size());
    for (const auto& row : rows) values.push_back(static_cast<uint64_t>(value_of(row)));
    add_integers(name, values);
  }

  // Once, after all else.
  void write_page(OutputFile& output);

 private:
  struct Column {
    std::string name;
    size_t length = 0;
    unsigned width = 0;  // in bytes
    bool is_real = false;
  };

  std::string text_;
  JsonWriter json_{text_};
  std::vector<Column> columns_;
  std::string bytes_;
};

}  // namespace truestack
