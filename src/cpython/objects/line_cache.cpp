#include "cpython/objects/line_cache.h"

#include "cpython/objects/objects.h"

namespace truestack {
namespace {

constexpr size_t kLargestText = 4 << 20;

// An entry is (size, mtime, lines, path). One with a time is only a copy of a file.
std::optional<std::string> text_of(Objects& objects, Address entry) {
  const std::vector<Address> parts = objects.sequence_items(entry, 4);
  if (parts.size() < 4 || !objects.is_none(parts[1])) return std::nullopt;
  std::string text;
  for (const Address object : objects.sequence_items(parts[2])) {
    const auto line = objects.string(object);
    if (!line || text.size() > kLargestText) return std::nullopt;
    text += line->text;
    if (!line->text.ends_with('\n')) text += '\n';
  }
  return text;
}

bool has_text(Objects& objects, Address string, const std::string& text) {
  const auto content = objects.string(string);
  return content && content->text == text;
}

}  // namespace

std::optional<std::string> read_line_cache(const Runtime& runtime, Memory& memory,
                                           const std::string& name) {
  Objects objects(runtime.layout, memory);
  for (const Address module : objects.modules(runtime.address, "linecache")) {
    for (const DictItem& item : objects.dict_items(objects.instance_attribute(module, "cache"))) {
      if (has_text(objects, item.key, name)) return text_of(objects, item.value);
    }
    // From 3.13.3 the prompt and -c have a cache of their own, by file, function and line.
    for (const DictItem& item :
         objects.dict_items(objects.instance_attribute(module, "_interactive_cache"))) {
      const std::vector<Address> key = objects.sequence_items(item.key, 1);
      if (!key.empty() && has_text(objects, key[0], name)) return text_of(objects, item.value);
    }
  }
  return std::nullopt;
}

}  // namespace truestack
