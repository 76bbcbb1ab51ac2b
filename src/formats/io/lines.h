#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_fields.h"
#include "formats/io/input.h"

namespace truestack {

// The lines of text, which end in LF, CRLF or CR. They come as valid UTF-8, without their end or
// trailing blanks, and with no-break spaces as spaces. Throws Error at a line beyond kLineLimit.
class LineReader {
 public:
  explicit LineReader(Input& input);

  // Nothing at the end. The view lasts until the next call.
  std::optional<std::string_view> next();

  // Of the last line given, from 1.
  uint64_t number() const { return number_; }

  // False if the last line given had no line end, and so may be cut off.
  bool was_terminated() const { return terminated_; }

 private:
  std::string_view cleaned(std::string_view line);

  Input& input_;
  std::string cleaned_;
  uint64_t number_ = 0;
  bool terminated_ = true;
  bool is_malformed_ = false;
  bool has_control_ = false;
};

// All of `text` as a number, or nothing. No cost or weight comes near 1e20.
std::optional<double> parse_decimal(std::string_view text,
                                    std::chars_format format = std::chars_format::general);

// The warning for text with malformed bytes.
std::string not_utf8(std::string_view place);

// The first lines of `start`, as LineReader gives them, for recognising a format. The last one
// may be incomplete.
std::vector<std::string> first_lines(std::string_view start, size_t most = 1000);

}  // namespace truestack
