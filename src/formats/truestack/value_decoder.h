#pragma once

#include <cmath>
#include <protozero/pbf_reader.hpp>
#include <string>

#include "base/text.h"
#include "formats/io/bytes.h"
#include "formats/io/limits.h"
#include "model/measure.h"

namespace truestack {

// Reads the fields of a .truestack file that mean the same whatever came before them.
class ValueDecoder {
 protected:
  explicit ValueDecoder(const Input& input) : input_(input) {}

  static void decode_field(protozero::pbf_reader& message, std::string_view& value) {
    expect(message.wire_type() == protozero::pbf_wire_type::length_delimited);
    const protozero::data_view bytes = message.get_view();
    value = {bytes.data(), bytes.size()};
  }

  void decode_field(protozero::pbf_reader& message, std::string& value) const {
    std::string_view bytes;
    decode_field(message, bytes);
    value = valid_utf8(bytes);
    kLineLimit.check(value.size(), input_.name());
  }

  void decode_field(protozero::pbf_reader& message, Unit& value) const {
    std::string name;
    decode_field(message, name);
    value = Unit(name);
  }

  void decode_field(protozero::pbf_reader& message, Mode& value) const {
    std::string name;
    decode_field(message, name);
    const auto mode = find_mode(name);
    expect(mode.has_value());
    value = *mode;
  }

  static void decode_field(protozero::pbf_reader& message, double& value) {
    expect(message.wire_type() == protozero::pbf_wire_type::fixed64);
    value = message.get_double();
    expect(std::isfinite(value));
  }

  const Input& input_;
};

}  // namespace truestack
