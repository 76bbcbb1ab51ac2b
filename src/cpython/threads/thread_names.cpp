#include "cpython/threads/thread_names.h"

#include <algorithm>
#include <utility>

namespace truestack {

bool ThreadNames::is_main(Address object, const PythonThread& thread) {
  return object == modules_.attribute(thread.interpreter, "threading", "_main_thread");
}

// The C library gives an ended thread's ident to the next one. The thread that forked keeps its
// old `_native_id` in the child, where it is the main one.
bool ThreadNames::is_of_successor(Address object, const PythonThread& thread) {
  const auto noted = objects_.unsigned_int(objects_.instance_attribute(object, "_native_id"));
  return thread.tid != 0 && noted && std::cmp_not_equal(*noted, thread.tid) &&
         !is_main(object, thread);
}

std::optional<std::string> ThreadNames::name_of(const PythonThread& thread) {
  if (registry_ == Address::Null)
    registry_ = modules_.attribute(thread.interpreter, "threading", "_active");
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
  if (found == items.end() || is_of_successor(found->value, thread)) return std::nullopt;
  auto name = objects_.string(objects_.instance_attribute(found->value, "_name"));
  if (!name) return std::nullopt;
  // A fork makes the thread that called it the main one, under the name that it had in the parent.
  if (name->text != "MainThread" &&
      objects_.type_name(objects_.type_of(found->value)) != "_MainThread" &&
      is_main(found->value, thread)) {
    if (!name_before_fork_) name_before_fork_ = name->text;
    if (name->text == name_before_fork_) return "MainThread";
  }
  return std::move(name->text);
}

}  // namespace truestack
