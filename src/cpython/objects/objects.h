#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cpython/layout/layout.h"
#include "os/memory/snapshot.h"

namespace truestack {

// A str or bytes object's content, and the bytes in the target that it came from.
struct Content {
  std::string text;
  Address raw_at{};
  std::string raw;
};

struct DictItem {
  Address key{};
  Address value{};
};

// One of a class's __slots__.
struct SlotMember {
  std::string name;
  int64_t offset = 0;
};

struct SetSlot {
  Address key;
  int64_t hash;  // -1 where a key was removed

  bool is_used() const { return key != Address::Null && hash != -1; }
};

// The allocator puts a pointer, or null, where a freed object's reference count was.
inline bool looks_freed(const Layout& layout, uint64_t first_word) {
  return layout.starts_with_count &&
         (first_word == 0 || static_cast<uint16_t>(first_word >> 32U) != 0);
}

// `raw` is the data of a str, with `width` bytes to a character.
std::string characters_as_utf8(std::string_view raw, size_t width);

// Reads Python objects. What is not of the expected type, or not readable, gives nothing or null.
class Objects {
 public:
  static constexpr size_t kMostItems = 128 * 1024;

  Objects(const Layout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  std::optional<Content> string(Address object);  // as UTF-8, cut at a generous length
  std::optional<Content> bytes(Address object);
  std::optional<uint64_t> unsigned_int(Address object);

  // Each gives at most the first `most`.
  std::vector<DictItem> dict_items(Address dict, size_t most = kMostItems);
  std::vector<Address> sequence_items(Address list_or_tuple, size_t most = kMostItems);
  std::vector<Address> set_items(Address set, size_t most = kMostItems);

  // `name` is ASCII.
  Address dict_value(Address dict, std::string_view name) {
    return value_named(dict_items(dict), name);
  }
  Address instance_attribute(Address object, std::string_view name) {
    return value_named(instance_attributes(object), name);
  }
  std::vector<DictItem> instance_attributes(Address object, size_t most = kMostItems);
  Address module(Address interpreter, std::string_view name) {
    return dict_value(memory_.pointer(interpreter + layout_.interpreter_modules), name);
  }
  // From each interpreter of the runtime that has imported it.
  std::vector<Address> modules(Address runtime, std::string_view name);

  // Those that the type itself declares.
  std::vector<SlotMember> slot_members(Address type);
  std::optional<int64_t> slot_offset(Address type, std::string_view name);

  Address type_of(Address object) { return memory_.pointer(object + layout_.object_type); }
  // "list", "_thread.lock", or for a class "Job". Empty if there is no type there.
  std::string type_name(Address type);
  std::string c_string(Address start);  // cut at a generous length for a name

  bool is_none(Address object);
  bool is_code_type(Address type) { return is_type(type, "code", code_type_); }

 private:
  bool is_type(Address type, std::string_view name, Address& known);
  bool has_flag(Address type, uint64_t flag, Address& known);
  std::vector<DictItem> items(Address keys, Address values, size_t most);
  Address value_named(const std::vector<DictItem>& items, std::string_view name);

  const Layout& layout_;
  Memory& memory_;
  Snapshot scratch_;

  // Static objects, remembered once seen.
  Address none_{};
  Address none_type_{};
  Address code_type_{};
  Address string_type_{};
  Address bytes_type_{};
  Address int_type_{};
};

}  // namespace truestack
