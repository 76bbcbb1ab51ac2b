#pragma once

#include <array>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/bytes.h"
#include "formats/io/limits.h"

namespace truestack {

// A parsed message, of which the fields below `kFields` are kept. Throws Malformed, or Error where
// a field comes more often than a table may have rows.
template <uint32_t kFields>
class ProtobufMessage {
 public:
  ProtobufMessage() = default;
  explicit ProtobufMessage(std::string_view bytes) { parse(bytes); }

  void parse(std::string_view bytes) {
    parse(bytes, 0, [](std::string_view) {});
  }

  // Hands each message in the field `streamed` to `visit`, and doesn't keep it.
  template <typename Visit>
  void parse(std::string_view bytes, uint32_t streamed, Visit visit) {
    for (auto& numbers : numbers_) numbers.clear();
    for (auto& parts : parts_) parts.clear();
    try {
      for (protozero::pbf_reader reader(bytes.data(), bytes.size()); reader.next();) {
        const uint32_t field = reader.tag();
        if (field < kFields && reader.wire_type() == protozero::pbf_wire_type::varint) {
          append(numbers_.at(field), reader.get_uint64());
        } else if (field < kFields && reader.wire_type() == protozero::pbf_wire_type::fixed64) {
          append(numbers_.at(field), reader.get_fixed64());
        } else if (field < kFields &&
                   reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
          const protozero::data_view part = reader.get_view();
          if (field == streamed) {
            visit(std::string_view(part.data(), part.size()));
          } else {
            append(parts_.at(field), {part.data(), part.size()});
          }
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
  int64_t signed_number(uint32_t field) const { return static_cast<int64_t>(number(field)); }

  // A repeated number, packed or not.
  const std::vector<uint64_t>& numbers(uint32_t field) {
    for (const std::string_view packed : parts_.at(field)) {
      for (ByteReader reader(packed); !reader.at_end();)
        append(numbers_.at(field), reader.varint());
    }
    parts_.at(field).clear();
    return numbers_.at(field);
  }

  const std::vector<std::string_view>& messages(uint32_t field) const { return parts_.at(field); }

  std::string_view bytes(uint32_t field) const {
    return parts_.at(field).empty() ? "" : parts_.at(field).back();
  }

 private:
  template <typename Value>
  static void append(std::vector<Value>& values, Value value) {
    constexpr Limit kFieldLimit{kTableLimit.most, "entries in one table or record"};
    values.push_back(value);
    kFieldLimit.check(values.size(), "the profile");
  }

  std::array<std::vector<uint64_t>, kFields> numbers_;
  std::array<std::vector<std::string_view>, kFields> parts_;
};

// Fields that are numbers, of which zeros are left out.
inline std::string number_fields(std::initializer_list<std::pair<uint32_t, int64_t>> fields) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  for (const auto& [field, value] : fields) {
    if (value != 0) message.add_int64(field, value);
  }
  return bytes;
}

}  // namespace truestack
