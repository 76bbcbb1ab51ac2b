#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// Appends compact JSON to a string, which its owner may write out and clear between any two calls.
// The text is valid UTF-8, and safe in a terminal and inside an HTML script element. RapidJSON's
// writer would need a second pass for that, which makes large outputs slower.
//
//   json.begin_object().field("name", name).key("lines").begin_array();
//   for (int line : lines) json.value(line);
//   json.end_array().end_object();
class JsonWriter {
 public:
  explicit JsonWriter(std::string& text) : text_(text) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& null() { return literal("null"); }
  JsonWriter& value(std::string_view string);
  JsonWriter& value(const char* string) { return value(std::string_view(string)); }
  JsonWriter& value(double number);  // null unless finite; whole numbers have no fraction

  template <std::integral T>
  JsonWriter& value(T number) {
    if constexpr (std::same_as<T, bool>) {
      return literal(number ? "true" : "false");
    } else if constexpr (std::signed_integral<T>) {
      return signed_number(number);
    } else {
      return unsigned_number(number);
    }
  }

  template <typename T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : null();
  }

  template <typename T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& literal(std::string_view token);
  JsonWriter& signed_number(int64_t number);
  JsonWriter& unsigned_number(uint64_t number);

  std::string& text_;
  bool after_value_ = false;
};

}  // namespace truestack
