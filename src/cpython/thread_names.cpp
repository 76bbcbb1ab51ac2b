#include "cpython/thread_names.h"

#include <algorithm>

namespace truestack {

Address ThreadNames::find_registry() {
  // A search reads every module's name, so it waits until there are new ones.
  const Address modules = memory_.pointer(interpreter_ + layout_.interpreter_modules);
  const size_t count = objects_.dict_items(modules).size();
  if (count == modules_searched_) return Address::Null;
  const Address module = objects_.dict_value(modules, "threading");
  if (module == Address::Null) {
    modules_searched_ = count;
    return Address::Null;
  }
  return objects_.instance_attribute(module, "_active");
}

std::optional<std::string> ThreadNames::name_of(Address pthread) {
  if (registry_ == Address::Null) registry_ = find_registry();
  if (registry_ == Address::Null) return std::nullopt;
  const std::vector<DictItem> items = objects_.dict_items(registry_);
  if (idents_.size() > 2 * items.size()) idents_.clear();

  // Remembered keys only say where to look first: an int's address is reused like any other.
  const auto has_ident = [&](const DictItem& item) {
    return (idents_[item.key] = objects_.unsigned_int(item.key).value_or(0)) == value_of(pthread);
  };
  auto found = std::ranges::find_if(items, [&](const DictItem& item) {
    const auto known = idents_.find(item.key);
    return (known == idents_.end() || known->second == value_of(pthread)) && has_ident(item);
  });
  if (found == items.end()) found = std::ranges::find_if(items, has_ident);
  if (found == items.end()) return std::nullopt;
  auto name = objects_.string(objects_.instance_attribute(found->value, "_name"));
  return name ? std::optional(std::move(name->text)) : std::nullopt;
}

}  // namespace truestack
