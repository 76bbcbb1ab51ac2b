#include "cpython/objects/cell_numbers.h"

#include <algorithm>

#include "cpython/objects/objects.h"

namespace truestack {
namespace {

Address find_cell_numbers(const Runtime& runtime, Objects& objects) {
  for (Address object : objects.modules(runtime.address, "IPython.core.interactiveshell")) {
    for (const char* name : {"InteractiveShell", "_instance", "compile", "_filename_map"})
      object = objects.instance_attribute(object, name);
    if (object != Address::Null) return object;
  }
  return Address::Null;
}

}  // namespace

std::optional<uint64_t> CellNumbers::of(const Runtime& runtime, Memory& memory,
                                        const std::string& file) {
  Objects objects(runtime.layout, memory);
  if (numbers_ == Address::Null) numbers_ = find_cell_numbers(runtime, objects);
  const std::vector<DictItem> items = objects.dict_items(numbers_);
  if (const auto known = keys_.find(file); known != keys_.end()) {
    const auto item = std::ranges::find(items, known->second, &DictItem::key);
    if (item != items.end()) return objects.unsigned_int(item->value);
  }
  // The cell that runs is most often the newest.
  for (size_t i = items.size(); i-- > 0;) {
    const auto key = objects.string(items[i].key);
    if (!key || key->text != file) continue;
    keys_[file] = items[i].key;
    return objects.unsigned_int(items[i].value);
  }
  return std::nullopt;
}

}  // namespace truestack
