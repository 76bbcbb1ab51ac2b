#include "dump/waits/object_names.h"

#include <fmt/core.h>

#include <algorithm>

#include "cpython/objects/repr.h"

namespace truestack {
namespace {

constexpr size_t kSearchedFrames = 4;
constexpr size_t kMaxGlobals = 2048;
constexpr size_t kMaxParts = 64;
constexpr size_t kMaxIndexed = 4096;

}  // namespace

std::string ObjectNames::name_of(Address object, std::span<const FramePlace> places) {
  std::string& name = names_[object];
  for (size_t i = 0; i < std::min(places.size(), kSearchedFrames) && name.empty(); ++i)
    name = search(object, FrameValues(heap_, places[places.size() - 1 - i].frame).scope());
  return name;
}

// A global's name comes first, since it means the same in every thread.
std::string ObjectNames::search(Address object, const Scope& scope) {
  const auto [globals, is_new] = by_globals_.try_emplace(scope.globals);
  if (is_new) {
    std::vector<Named> roots;
    for (const DictItem& item : heap_.objects().dict_items(scope.globals, kMaxGlobals))
      roots.push_back({heap_.text(item.key), item.value});
    globals->second = make_index(std::move(roots), 1);
  }
  if (const auto found = globals->second.find(object); found != globals->second.end())
    return found->second;
  for (const int steps : {0, 1, 2}) {
    Index locals = make_index(scope.variables, steps);
    if (locals.contains(object)) return locals[object];
  }
  return "";
}

ObjectNames::Index ObjectNames::make_index(std::vector<Named> roots, int steps) {
  Index index;
  for (int step = 0; step <= steps; ++step) {
    std::vector<Named> next;
    for (const Named& root : roots) {
      const bool is_new = index.try_emplace(root.value, root.name).second;
      if (!is_new || step == steps || next.size() > kMaxIndexed || root.name.starts_with("__"))
        continue;
      std::ranges::move(parts_of(root), std::back_inserter(next));
    }
    roots = std::move(next);
  }
  return index;
}

std::vector<Named> ObjectNames::parts_of(const Named& whole) {
  std::vector<Named> parts;
  for (const Address item : heap_.objects().sequence_items(whole.value, kMaxParts))
    parts.push_back({fmt::format("{}[{}]", whole.name, parts.size()), item});
  if (heap_.is_instance(whole.value, "dict")) {
    for (const DictItem& item : heap_.objects().dict_items(whole.value, kMaxParts))
      parts.push_back({fmt::format("{}[{}]", whole.name, repr(heap_, item.key)), item.value});
  }
  for (const Named& attribute : heap_.attributes(whole.value, kMaxParts))
    parts.push_back({fmt::format("{}.{}", whole.name, attribute.name), attribute.value});
  return parts;
}

}  // namespace truestack
