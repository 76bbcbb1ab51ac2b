#pragma once

// Finds passwords and tokens, which are known by the name that they are given or by their place in
// a URL. A secret with neither, such as the value of `-p`, can't be told from other text.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace truestack {

// Source is full of keys, tokens and messages about them that are no secrets, so there the rules
// are narrower.
enum class TextKind : uint8_t { Command, Source };

struct SecretSpan {
  size_t from;
  size_t to;
};

bool names_secret(std::string_view name, TextKind kind);

// In text such as `host=db password=X`, `tool --token X`, `Authorization: X` or a URL. Ascending.
std::vector<SecretSpan> find_secrets(std::string_view text, TextKind kind);

// Each secret becomes `***`, so that not even its length shows.
std::vector<std::string> mask_arguments(std::vector<std::string> arguments);

}  // namespace truestack
