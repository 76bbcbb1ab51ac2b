#include "source/cell_files.h"

#include <fmt/core.h>

#include "base/text_fields.h"

namespace truestack {

bool is_compiled_cell(std::string_view file) {
  constexpr std::string_view kFolder = "ipykernel_";
  const std::string_view name = base_name(file);
  if (name.starts_with("<ipython-input-")) return true;
  const std::string_view folder = base_name(file.substr(0, file.rfind('/')));
  return folder.starts_with(kFolder) && parse_integer<uint32_t>(folder.substr(kFolder.size()));
}

std::string cell_label(uint64_t number, size_t namesakes) {
  return namesakes == 0 ? fmt::format("In [{}]", number)
                        : fmt::format("In [{}] ({})", number, namesakes + 1);
}

bool is_cell_label(std::string_view file) {
  return file.starts_with("In [") && (file.ends_with(']') || file.ends_with(')'));
}

}  // namespace truestack
