#include "cpython/objects/objects.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "os/memory/page_cache.h"

namespace truestack {
namespace {

constexpr size_t kMaxCharacters = 4096;
constexpr size_t kMaxBytes = 8 * 1024 * 1024;
constexpr size_t kMaxNameBytes = 256;

// Part of the stable ABI.
constexpr uint64_t kIntSubclass = 1ULL << 24U;
constexpr uint64_t kListSubclass = 1ULL << 25U;
constexpr uint64_t kTupleSubclass = 1ULL << 26U;
constexpr uint64_t kBytesSubclass = 1ULL << 27U;
constexpr uint64_t kStringSubclass = 1ULL << 28U;

struct MemberDefinition {
  Address name;
  int32_t type;
  int64_t offset;
  int32_t flags;
  Address documentation;
};
constexpr int32_t kSlotMember = 16;  // Py_T_OBJECT_EX

constexpr unsigned kDigitBits = 30;
constexpr size_t kDigitsIn64Bits = 3;

size_t index_bytes_before_3_11(uint64_t slots) {
  if (slots <= 0xFF) return slots;
  return slots * (slots <= 0xFFFF ? 2 : 4);
}

}  // namespace

std::string characters_as_utf8(std::string_view raw, size_t width) {
  std::string text;
  for (; width <= sizeof(char32_t) && raw.size() >= width; raw.remove_prefix(width)) {
    char32_t character = 0;
    std::memcpy(&character, raw.data(), width);
    append_utf8(text, character);
  }
  return text;
}

bool Objects::is_type(Address type, std::string_view name, Address& known) {
  if (known == Address::Null) {
    const auto text = memory_.bytes({memory_.pointer(type + layout_.type_name), name.size() + 1});
    if (text == std::string(name) + '\0') known = type;
  }
  return known != Address::Null && type == known;
}

bool Objects::has_flag(Address type, uint64_t flag, Address& known) {
  if (type == Address::Null) return false;
  if (type != known && (memory_.read<uint64_t>(type + layout_.type_flags).value_or(0) & flag) != 0)
    known = type;
  return type == known;
}

bool Objects::is_none(Address object) {
  if (none_ == Address::Null &&
      is_type(memory_.pointer(object + layout_.object_type), "NoneType", none_type_))
    none_ = object;
  return object == none_;
}

std::optional<Content> Objects::string(Address object) {
  scratch_.clear();
  const View header =
      scratch_.load(memory_, {object, static_cast<size_t>(layout_.string_ascii_data)});
  if (!has_flag(header.pointer(layout_.object_type), kStringSubclass, string_type_))
    return std::nullopt;
  const auto state = header.get<uint32_t>(layout_.string_state);
  const size_t width = state / static_cast<uint32_t>(layout_.string_kind_bit) % 8;
  if (width != 1 && width != 2 && width != 4) return std::nullopt;

  Address data = object + layout_.string_wide_data;
  if ((state & static_cast<uint32_t>(layout_.string_compact_bit)) == 0) {
    data = memory_.pointer(data);
  } else if ((state & static_cast<uint32_t>(layout_.string_ascii_bit)) != 0) {
    data = object + layout_.string_ascii_data;
  }
  // The terminator comes too, so that the raw bytes tell this string from a longer one.
  const size_t length = std::min(header.get<size_t>(layout_.string_length), kMaxCharacters);
  auto raw = memory_.bytes({data, (length + 1) * width});
  if (!raw) return std::nullopt;
  return Content{characters_as_utf8({raw->data(), length * width}, width), data, std::move(*raw)};
}

std::optional<Content> Objects::bytes(Address object) {
  scratch_.clear();
  const View header =
      scratch_.load(memory_, {object, static_cast<size_t>(layout_.object_size + kPointerSize)});
  const auto size = header.get<size_t>(layout_.object_size);
  if (!has_flag(header.pointer(layout_.object_type), kBytesSubclass, bytes_type_) ||
      size > kMaxBytes)
    return std::nullopt;
  auto raw = memory_.bytes({object + layout_.bytes_data, size + 1});
  if (!raw) return std::nullopt;
  return Content{raw->substr(0, size), object + layout_.bytes_data, std::move(*raw)};
}

std::optional<uint64_t> Objects::unsigned_int(Address object) {
  scratch_.clear();
  const View header = scratch_.load(memory_, {object, static_cast<size_t>(layout_.int_digits)});
  const size_t count =
      header.get<uint64_t>(layout_.int_tag) >> static_cast<unsigned>(layout_.int_tag_shift);
  std::array<uint32_t, kDigitsIn64Bits> digits{};
  if (!has_flag(header.pointer(layout_.object_type), kIntSubclass, int_type_) ||
      count > digits.size() ||
      (count != 0 &&
       !memory_.read({object + layout_.int_digits, count * sizeof(uint32_t)}, digits.data()))) {
    return std::nullopt;
  }
  uint64_t value = 0;
  for (size_t i = count; i-- > 0;) value = value << kDigitBits | digits.at(i);
  return value;
}

std::string Objects::c_string(Address start) { return read_text(memory_, start, kMaxNameBytes); }

std::string Objects::type_name(Address type) {
  return c_string(memory_.pointer(type + layout_.type_name));
}

std::vector<SlotMember> Objects::slot_members(Address type) {
  constexpr size_t kMaxSlots = 256;
  std::vector<SlotMember> found;
  const Address members = memory_.pointer(type + layout_.type_members);
  for (size_t i = 0; members != Address::Null && i < kMaxSlots; ++i) {
    const auto member = memory_.read<MemberDefinition>(members + i * sizeof(MemberDefinition));
    if (!member || member->name == Address::Null) break;
    if (member->type == kSlotMember) found.push_back({c_string(member->name), member->offset});
  }
  return found;
}

std::optional<int64_t> Objects::slot_offset(Address type, std::string_view name) {
  const std::vector<SlotMember> members = slot_members(type);
  const auto found = std::ranges::find(members, name, &SlotMember::name);
  return found == members.end() ? std::nullopt : std::optional(found->offset);
}

std::vector<Address> Objects::sequence_items(Address list_or_tuple, size_t most) {
  const auto flags =
      memory_.read<uint64_t>(type_of(list_or_tuple) + layout_.type_flags).value_or(0);
  if ((flags & (kListSubclass | kTupleSubclass)) == 0) return {};
  const Address start = (flags & kListSubclass) != 0
                            ? memory_.pointer(list_or_tuple + layout_.list_items)
                            : list_or_tuple + layout_.tuple_items;
  std::vector<Address> result(
      std::min(memory_.read<size_t>(list_or_tuple + layout_.object_size).value_or(0), most));
  if (result.empty() || !memory_.read({start, result.size() * sizeof(Address)}, result.data()))
    return {};
  return result;
}

std::vector<Address> Objects::set_items(Address set, size_t most) {
  constexpr size_t kBatch = 4096;
  constexpr size_t kSlotsPerItem = 8;
  const size_t count = std::min(memory_.read<size_t>(set + layout_.set_mask).value_or(0),
                                std::max(kBatch, kSlotsPerItem * most)) +
                       1;
  const Address table = memory_.pointer(set + layout_.set_table);
  std::vector<Address> keys;
  std::vector<SetSlot> slots;
  for (size_t done = 0; done < count && keys.size() < most; done += slots.size()) {
    slots.resize(std::min(kBatch, count - done));
    if (!memory_.read({table + done * sizeof(SetSlot), slots.size() * sizeof(SetSlot)},
                      slots.data()))
      break;
    for (const SetSlot& slot : slots) {
      if (slot.is_used() && keys.size() < most) keys.push_back(slot.key);
    }
  }
  return keys;
}

std::vector<DictItem> Objects::dict_items(Address dict, size_t most) {
  return items(memory_.pointer(dict + layout_.dict_keys),
               memory_.pointer(dict + layout_.dict_values), most);
}

std::vector<DictItem> Objects::items(Address keys, Address values, size_t most) {
  scratch_.clear();
  const View header = scratch_.load(memory_, {keys, static_cast<size_t>(layout_.keys_indices)});
  const auto count = std::min(header.get<size_t>(layout_.keys_count), most);
  if (count == 0) return {};
  const size_t index_bytes = layout_.keys_size == kAbsent
                                 ? size_t{1}
                                       << (header.get<uint8_t>(layout_.keys_log2_index_bytes) % 64U)
                                 : index_bytes_before_3_11(header.get<uint64_t>(layout_.keys_size));
  // An entry is a hash, a key and a value; from 3.11, without the hash if all keys are strings.
  const int64_t entry_bytes = (header.get<uint8_t>(layout_.keys_kind) == 0 ? 3 : 2) * kPointerSize;
  const View entries = scratch_.load(memory_, {keys + layout_.keys_indices + index_bytes,
                                               count * static_cast<size_t>(entry_bytes)});
  const bool is_split = values != Address::Null;
  const View split =
      is_split ? scratch_.load(memory_, {values + layout_.values_items, count * kPointerSize})
               : View();

  std::vector<DictItem> result;
  for (int64_t i = 0; std::cmp_less(i, count); ++i) {
    const int64_t end = (i + 1) * entry_bytes;
    const DictItem item{
        entries.pointer(end - 2 * kPointerSize),
        is_split ? split.pointer(i * kPointerSize) : entries.pointer(end - kPointerSize)};
    if (item.key != Address::Null && item.value != Address::Null) result.push_back(item);
  }
  return result;
}

Address Objects::value_named(const std::vector<DictItem>& items, std::string_view name) {
  constexpr size_t kBatch = 64;
  const auto data = static_cast<size_t>(layout_.string_ascii_data);
  for (auto rest = std::span(items); !rest.empty();
       rest = rest.subspan(std::min(kBatch, rest.size()))) {
    const auto batch = rest.first(std::min(kBatch, rest.size()));
    scratch_.clear();
    for (const DictItem& item : batch) scratch_.plan({item.key, data + name.size()});
    scratch_.fetch(memory_);
    for (const DictItem& item : batch) {
      const View key = scratch_.find({item.key, data + name.size()});
      if (key.get<size_t>(layout_.string_length) == name.size() && key.bytes().ends_with(name))
        return item.value;
    }
  }
  return Address::Null;
}

std::vector<DictItem> Objects::instance_attributes(Address object, size_t most) {
  const Address type = type_of(object);
  const uint64_t flags = memory_.read<uint64_t>(type + layout_.type_flags).value_or(0);
  const auto has = [&](int32_t flag) {
    return flag != kAbsent && (flags & static_cast<uint64_t>(flag)) != 0;
  };
  if (!has(layout_.managed_dict_flag)) {
    const int64_t offset = memory_.read<int64_t>(type + layout_.type_dict_offset).value_or(0);
    if (offset <= 0) return {};
    return dict_items(memory_.pointer(object + offset), most);
  }

  // Until someone asks for its __dict__, an instance has only values, and its type has the keys.
  const Address slot = object + -layout_.managed_dict_before;
  const Address dict = memory_.pointer(slot);
  Address values{};
  if (layout_.separate_values) values = memory_.pointer(slot + -kPointerSize);
  if (layout_.tagged_values && value_of(dict) % 2 == 1) values = dict + 1;
  if (has(layout_.inline_values_flag)) {
    const Address inside =
        object + memory_.read<int64_t>(type + layout_.type_basic_size).value_or(0);
    if (memory_.read<uint8_t>(inside + layout_.values_valid).value_or(0) != 0) values = inside;
  }
  if (values == Address::Null) return dict_items(dict, most);
  return items(memory_.pointer(type + layout_.type_shared_keys), values, most);
}

std::vector<Address> Objects::modules(Address runtime, std::string_view name) {
  constexpr int kMostInterpreters = 64;
  std::vector<Address> found;
  Address interpreter = memory_.pointer(runtime + layout_.runtime_interpreters);
  for (int i = 0; i < kMostInterpreters && interpreter != Address::Null;
       ++i, interpreter = memory_.pointer(interpreter + layout_.interpreter_next)) {
    if (const Address each = module(interpreter, name); each != Address::Null)
      found.push_back(each);
  }
  return found;
}

}  // namespace truestack
