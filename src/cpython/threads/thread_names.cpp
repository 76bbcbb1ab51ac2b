#include "cpython/threads/thread_names.h"

#include <algorithm>
#include <utility>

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

// The C library gives an ended thread's ident to the next one. The thread that forked keeps its
// old `_native_id` in the child, where it is the main one.
bool ThreadNames::is_of_successor(Address object, pid_t tid) {
  const auto noted = objects_.unsigned_int(objects_.instance_attribute(object, "_native_id"));
  return tid != 0 && noted && std::cmp_not_equal(*noted, tid) &&
         object != objects_.instance_attribute(objects_.module(interpreter_, "threading"),
                                               "_main_thread");
}

std::optional<std::string> ThreadNames::name_of(const PythonThread& thread) {
  if (registry_ == Address::Null) registry_ = find_registry();
  if (registry_ == Address::Null) return std::nullopt;
  std::vector<DictItem> items = objects_.dict_items(registry_);
  std::ranges::reverse(items);  // new threads, which are asked for most, come last
  if (key_by_ident_.size() > 2 * items.size()) key_by_ident_.clear();

  // A remembered key only says where to look first: an int's address is reused like any other.
  const auto has_ident = [&](const DictItem& item) {
    const uint64_t ident = objects_.unsigned_int(item.key).value_or(0);
    key_by_ident_[ident] = item.key;
    return ident == value_of(thread.pthread);
  };
  auto found = std::ranges::find(items, key_by_ident_[value_of(thread.pthread)], &DictItem::key);
  if (found == items.end() || !has_ident(*found)) found = std::ranges::find_if(items, has_ident);
  if (found == items.end() || is_of_successor(found->value, thread.tid)) return std::nullopt;
  auto name = objects_.string(objects_.instance_attribute(found->value, "_name"));
  return name ? std::optional(std::move(name->text)) : std::nullopt;
}

}  // namespace truestack
