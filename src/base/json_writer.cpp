#include "base/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/json_library.h"
#include "base/text.h"

namespace truestack {

using JsonBuffer = rapidjson::GenericStringBuffer<rapidjson::UTF8<>, JsonAllocator>;

// Writing to RapidJSON's own buffer, and copying each token, is far faster than a stream into ours.
struct JsonWriter::Library {
  JsonBuffer buffer;
  rapidjson::Writer<JsonBuffer, rapidjson::UTF8<>, rapidjson::UTF8<>, JsonAllocator> writer{buffer};
};

JsonWriter::JsonWriter(std::string& text) : text_(text), library_(std::make_unique<Library>()) {}
JsonWriter::~JsonWriter() = default;

JsonWriter& JsonWriter::begin_object() { return append(library_->writer.StartObject()); }
JsonWriter& JsonWriter::end_object() { return append(library_->writer.EndObject()); }
JsonWriter& JsonWriter::begin_array() { return append(library_->writer.StartArray()); }
JsonWriter& JsonWriter::end_array() { return append(library_->writer.EndArray()); }
JsonWriter& JsonWriter::null() { return append(library_->writer.Null()); }
JsonWriter& JsonWriter::boolean(bool truth) { return append(library_->writer.Bool(truth)); }
JsonWriter& JsonWriter::whole(int64_t number) { return append(library_->writer.Int64(number)); }
JsonWriter& JsonWriter::whole(uint64_t number) { return append(library_->writer.Uint64(number)); }

JsonWriter& JsonWriter::value(double number) {
  constexpr double kLargestWhole = 9e18;
  if (!std::isfinite(number)) return null();
  if (std::abs(number) < kLargestWhole && number == std::trunc(number))
    return whole(static_cast<int64_t>(number));
  // RapidJSON's own digits are not always the shortest or the nearest.
  std::array<char, 32> digits{};
  const auto size = std::to_chars(digits.begin(), digits.end(), number).ptr - digits.data();
  return append(
      library_->writer.RawValue(digits.data(), static_cast<size_t>(size), rapidjson::kNumberType));
}

// RapidJSON escapes only what JSON demands, and passes malformed UTF-8 on.
JsonWriter& JsonWriter::value(std::string_view string) {
  library_->writer.String(string.begin(), static_cast<rapidjson::SizeType>(string.size()));
  const auto needs_care = [](char c) { return static_cast<uint8_t>(c) > '~' || c == '<'; };
  for (std::string_view rest = take_token();;) {
    const std::string_view plain(rest.begin(), std::ranges::find_if(rest, needs_care));
    text_ += plain;
    rest.remove_prefix(plain.size());
    if (rest.empty()) return *this;
    const char32_t c = take_code_point(rest);
    if (c == '<' || steers_terminal(c)) {
      text_ += fmt::format("\\u{:04x}", static_cast<uint32_t>(c));
    } else {
      append_utf8(text_, c);
    }
  }
}

std::string_view JsonWriter::take_token() {
  JsonBuffer& buffer = library_->buffer;
  const std::string_view token(buffer.GetString(), buffer.GetSize());
  buffer.Clear();
  return token;
}

JsonWriter& JsonWriter::append(bool is_written) {
  if (is_written) text_ += take_token();
  return *this;
}

}  // namespace truestack
