#include "cpython/objects/heap.h"

#include <algorithm>

namespace truestack {
namespace {

constexpr size_t kMaxBases = 32;

}  // namespace

void Heap::forget() {
  pages_.clear();
  lineages_.clear();
}

Address Heap::reference(Address slot) {
  return Address{value_of(pages_.pointer(slot)) & ~layout_.reference_tags};
}

std::string Heap::text(Address string) { return objects_.string(string).value_or(Content{}).text; }

std::vector<Address> Heap::types_of(Address object) {
  std::vector<Address> types;
  for (Address type = objects_.type_of(object); type != Address::Null && types.size() < kMaxBases;
       type = field(type, layout_.type_base))
    types.push_back(type);
  return types;
}

const std::vector<std::string>& Heap::lineage(Address object) {
  std::vector<std::string>& names = lineages_[objects_.type_of(object)];
  if (!names.empty()) return names;
  for (const Address type : types_of(object)) names.push_back(objects_.type_name(type));
  if (names.empty() || names.back() != "object") names = {""};
  return names;
}

bool Heap::is_instance(Address object, std::string_view type_name) {
  const std::vector<std::string>& names = lineage(object);
  return std::ranges::find(names, type_name) != names.end();
}

std::vector<Named> Heap::slots(Address object) {
  std::vector<Named> found;
  for (const Address type : types_of(object)) {
    for (const SlotMember& member : objects_.slot_members(type)) {
      const Address value = field(object, member.offset);
      if (value != Address::Null) found.push_back({member.name, value});
    }
  }
  return found;
}

std::vector<Named> Heap::attributes(Address object, size_t most) {
  if (type_name(object).empty()) return {};
  std::vector<Named> found = slots(object);
  for (const DictItem& item : objects_.instance_attributes(object, most))
    found.push_back({text(item.key), item.value});
  found.resize(std::min(found.size(), most));
  return found;
}

Address Heap::attribute(Address object, std::string_view name) {
  if (type_name(object).empty()) return Address::Null;
  for (const Named& slot : slots(object)) {
    if (slot.name == name) return slot.value;
  }
  Address value = objects_.instance_attribute(object, name);
  for (const Address type : types_of(object)) {
    if (value == Address::Null) value = objects_.instance_attribute(type, name);
  }
  return value;
}

}  // namespace truestack
