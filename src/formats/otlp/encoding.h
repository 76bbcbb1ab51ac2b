#pragma once

// What the writer and the splitter share.

#include <array>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/io/protobuf.h"
#include "formats/otlp/fields.h"

namespace truestack::otlp {

inline std::string bytes_field(uint32_t field, std::string_view bytes) {
  std::string message;
  protozero::pbf_writer(message).add_bytes(field, bytes.empty() ? "" : bytes.data(), bytes.size());
  return message;
}

inline std::string packed_field(uint32_t field, const std::vector<int64_t>& values) {
  std::string message;
  protozero::pbf_writer(message).add_packed_int64(field, values.begin(), values.end());
  return message;
}

// A profile's start and duration, each 0 if not known, and a new id. By the id a backend can tell a
// request that was repeated.
inline std::string identity_fields(int64_t start_unix_ns, int64_t duration_ns) {
  std::string message;
  if (start_unix_ns > 0) {
    protozero::pbf_writer(message).add_fixed64(profile::kStartTime,
                                               static_cast<uint64_t>(start_unix_ns));
  }
  std::random_device random;
  std::string id(16, '\0');
  for (char& byte : id) byte = static_cast<char>(random());
  return message + number_fields({{profile::kDuration, duration_ns}}) +
         bytes_field(profile::kId, id);
}

// A resource with one profile.
inline std::string resource_field(std::string_view resource, std::string_view profile) {
  const std::string producer =
      bytes_field(scope::kName, "truestack") + bytes_field(scope::kVersion, TRUESTACK_VERSION);
  return bytes_field(top::kResourceProfiles,
                     bytes_field(resource_profiles::kResource, resource) +
                         bytes_field(resource_profiles::kScopeProfiles,
                                     bytes_field(scope_profiles::kScope, producer) +
                                         bytes_field(scope_profiles::kProfiles, profile)));
}

// The tables that all profiles of a message share. Equal rows have one index, and row 0 is empty.
class Dictionary {
 public:
  Dictionary() {
    for (uint32_t table = dictionary::kMappings; table <= dictionary::kStacks; ++table)
      index(table, "");
  }

  int64_t index(uint32_t table, const std::string& row) {
    auto& rows = rows_.at(table);
    const auto [entry, is_new] = rows.try_emplace(row, std::ssize(rows));
    if (is_new) protozero::pbf_writer(bytes_).add_bytes(table, row);
    return entry->second;
  }
  int64_t text(std::string_view words) { return index(dictionary::kStrings, std::string(words)); }
  int64_t attribute(std::string_view key, const std::string& value) {
    return index(dictionary::kAttributes, number_fields({{attribute::kKey, text(key)}}) +
                                              bytes_field(attribute::kValue, value));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::array<std::unordered_map<std::string, int64_t>, dictionary::kStacks + 1> rows_;
  std::string bytes_;
};

}  // namespace truestack::otlp
