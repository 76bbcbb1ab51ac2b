#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "source/text.h"
#include "source/viewpoint.h"

namespace truestack {

// Reads source files and the members of zip archives. A text is shared for as long as it is used,
// because the processes of a pool run the same files.
class TextCache {
 public:
  // Null unless it is text of a plausible size.
  std::shared_ptr<const SourceText> read(const OpenedFile& file);

 private:
  using Key = std::tuple<uint64_t, uint64_t, uint64_t, int64_t, std::string>;

  std::map<Key, std::weak_ptr<const SourceText>> texts_;
  size_t size_after_tidying_ = 0;
};

// Whether its own name, or its first line, says that a file is a program's source.
bool is_named_as_source(const OpenedFile& file, const SourceText& text);

}  // namespace truestack
