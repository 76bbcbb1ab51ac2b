#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/profile.h"

namespace truestack {

// Opcodes are renumbered in each minor version of CPython.
class OpcodeNames {
 public:
  // Knows no names unless all of the profile's processes ran one known version.
  explicit OpcodeNames(const Profile& profile);
  explicit OpcodeNames(std::string_view python_version);

  std::optional<std::string_view> operator[](int32_t opcode) const;

 private:
  std::vector<std::string_view> names_;
};

}  // namespace truestack
