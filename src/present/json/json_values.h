#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/json_writer.h"

namespace truestack {

// What is not known is null in JSON.

template <typename T>
std::optional<T> unless(std::type_identity_t<T> unknown, T value) {
  return value == unknown ? std::nullopt : std::optional(value);
}

inline std::optional<std::string_view> known(std::string_view text) { return unless({}, text); }

// The text of one object, whose fields `write(json)` adds.
template <typename Write>
std::string json_object(Write write) {
  std::string text;
  JsonWriter json(text);
  write(json.begin_object());
  json.end_object();
  return text;
}

template <typename Values>
void write_array(JsonWriter& json, std::string_view key, const Values& values) {
  json.key(key).begin_array();
  for (const auto& value : values) json.value(value);
  json.end_array();
}

// An array with an object for each item, whose fields `write(item)` adds.
template <typename Items, typename Write>
void write_objects(JsonWriter& json, std::string_view key, const Items& items, Write write) {
  json.key(key).begin_array();
  for (const auto& item : items) {
    json.begin_object();
    write(item);
    json.end_object();
  }
  json.end_array();
}

// One such object, or null.
template <typename Item, typename Write>
void write_optional(JsonWriter& json, std::string_view key, const std::optional<Item>& item,
                    Write write) {
  if (!item) {
    json.key(key).null();
    return;
  }
  json.key(key).begin_object();
  write(*item);
  json.end_object();
}

}  // namespace truestack
