#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "formats/io/input.h"

namespace truestack {

// UTF-16 or UTF-32.
struct WideEncoding {
  size_t unit_bytes;
  bool big_endian;
};

// By the byte order mark or, without one, by where the zero bytes are.
std::optional<WideEncoding> find_wide_encoding(std::string_view start);

std::unique_ptr<Source> narrow_to_utf8(Input wide, WideEncoding encoding);

}  // namespace truestack
