#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace truestack {

// What an output stream can show.
struct Terminal {
  static constexpr size_t kUnlimited = 1'000'000;

  size_t width = kUnlimited;  // pipes and files get whole names
  bool colour = false;

  // Honours COLUMNS and NO_COLOR.
  static Terminal of(int fd);

  std::string bold(std::string_view text) const;
  std::string dim(std::string_view text) const;
};

// The columns that printable text takes: wide characters two, combining ones none.
size_t display_width(std::string_view text);

// Shortens printable text to `width` columns, with an ellipsis in place of what was cut.
std::string cut_end(std::string_view text, size_t width);
std::string cut_start(std::string_view text, size_t width);

}  // namespace truestack
