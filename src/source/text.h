#pragma once

#include <memory>
#include <optional>
#include <string>

#include "source/outline.h"

namespace truestack {

constexpr size_t kLargestSource = 16 << 20;

// Whether the name is that of a C, C++, Rust, Cython or similar file.
bool is_compiled_source(std::string_view path);

// The text of a source file, as UTF-8.
class SourceText {
 public:
  SourceText(std::string text, bool is_python);
  SourceText(const SourceText&) = delete;
  SourceText& operator=(const SourceText&) = delete;
  ~SourceText() = default;

  // Python is read in the encoding that it declares. Null if the bytes are not text.
  static std::shared_ptr<const SourceText> decode(std::string_view bytes, bool is_python);

  bool is_python() const { return is_python_; }
  const std::string& all() const { return text_; }
  int32_t line_count() const { return static_cast<int32_t>(lines_.size()); }
  const std::vector<Definition>& definitions() const { return definitions_; }

  // Counts from 1. Without its end.
  std::optional<std::string_view> line(int64_t number) const;

 private:
  std::string text_;
  bool is_python_;
  std::vector<std::string_view> lines_;
  std::vector<Definition> definitions_;
};

}  // namespace truestack
