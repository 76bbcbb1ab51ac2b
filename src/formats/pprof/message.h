#pragma once

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "formats/bytes.h"

namespace truestack::pprof {

// One of profile.proto's inner messages, all of which have few fields. Throws Malformed.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view bytes) { parse(bytes); }

  void parse(std::string_view bytes) {
    for (auto& numbers : numbers_) numbers.clear();
    for (auto& parts : parts_) parts.clear();
    try {
      for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
        const uint32_t field = reader.tag();
        if (field < kFields && reader.wire_type() == protozero::pbf_wire_type::varint) {
          numbers_.at(field).push_back(reader.get_uint64());
        } else if (field < kFields &&
                   reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
          const protozero::data_view part = reader.get_view();
          parts_.at(field).emplace_back(part.data(), part.size());
        } else {
          reader.skip();
        }
      }
    } catch (const protozero::exception&) {
      throw Malformed();
    }
  }

  uint64_t number(uint32_t field) const {
    return numbers_.at(field).empty() ? 0 : numbers_.at(field).back();
  }

  // A repeated number, packed or not.
  const std::vector<uint64_t>& numbers(uint32_t field) {
    for (const std::string_view packed : parts_.at(field)) {
      for (ByteReader reader(packed); !reader.at_end();)
        numbers_.at(field).push_back(reader.varint());
    }
    parts_.at(field).clear();
    return numbers_.at(field);
  }

  const std::vector<std::string_view>& messages(uint32_t field) const { return parts_.at(field); }

 private:
  static constexpr uint32_t kFields = 6;

  std::array<std::vector<uint64_t>, kFields> numbers_;
  std::array<std::vector<std::string_view>, kFields> parts_;
};

}  // namespace truestack::pprof
