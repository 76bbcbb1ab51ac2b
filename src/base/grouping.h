#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace truestack {

// The items with equal keys, in the order of each group's first member.
template <typename Item, typename Key>
std::vector<std::vector<Item>> group_alike(const std::vector<Item>& items, Key key_of) {
  std::vector<std::vector<Item>> groups;
  std::unordered_map<std::string, size_t> places;
  for (const Item& item : items) {
    const auto [place, is_new] = places.try_emplace(key_of(item), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(item);
  }
  return groups;
}

template <typename Item>
std::vector<const Item*> pointers_to(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}

}  // namespace truestack
