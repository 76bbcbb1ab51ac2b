#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace truestack {

// Appends compact JSON to a string, which its owner may write out and clear between any two calls.
// The text is valid UTF-8, and safe in a terminal and inside an HTML script element.
//
//   json.begin_object().field("name", name).key("lines").begin_array();
//   for (int line : lines) json.value(line);
//   json.end_array().end_object();
class JsonWriter {
 public:
  explicit JsonWriter(std::string& text);
  ~JsonWriter();

  JsonWriter& begin_object();
  JsonWriter& end_object();
  JsonWriter& begin_array();
  JsonWriter& end_array();
  JsonWriter& key(std::string_view name) { return value(name); }

  JsonWriter& null();
  JsonWriter& value(std::string_view string);
  JsonWriter& value(const char* string) { return value(std::string_view(string)); }
  JsonWriter& value(double number);  // null unless finite; whole numbers have no fraction

  template <std::integral T>
  JsonWriter& value(T number) {
    if constexpr (std::same_as<T, bool>) {
      return boolean(number);
    } else if constexpr (std::signed_integral<T>) {
      return whole(int64_t{number});
    } else {
      return whole(uint64_t{number});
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
  struct Library;

  JsonWriter& boolean(bool truth);
  JsonWriter& whole(int64_t number);
  JsonWriter& whole(uint64_t number);
  JsonWriter& append(bool is_written);
  std::string_view take_token();  // lasts until the next is written

  std::string& text_;
  std::unique_ptr<Library> library_;
};

}  // namespace truestack
