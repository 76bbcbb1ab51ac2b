#include "dump/locals.h"

#include <algorithm>

#include "cpython/objects/frame_values.h"
#include "cpython/objects/repr.h"

namespace truestack {
namespace {

constexpr size_t kMaxPerStack = 1000;
constexpr size_t kMaxPerFrame = 100;
constexpr size_t kSearchedGlobals = 2048;

// A module's variables are its globals, most of which are definitions and imports.
std::vector<Named> data_in_module(Heap& heap, Address globals) {
  std::vector<Named> found;
  for (const DictItem& item : heap.objects().dict_items(globals, kSearchedGlobals)) {
    const bool is_definition =
        std::ranges::any_of(std::array{"module", "function", "builtin_function_or_method", "type"},
                            [&](const char* type) { return heap.is_instance(item.value, type); });
    if (is_definition) continue;
    std::string name = heap.text(item.key);
    if (!name.starts_with("__")) found.push_back({std::move(name), item.value});
  }
  return found;
}

std::vector<DumpVariable> spell(Heap& heap, std::vector<Named> variables) {
  // A name such as ".0" is the compiler's own.
  std::erase_if(variables, [](const Named& each) {
    return each.value == Address::Null || each.name.starts_with('.');
  });
  std::vector<DumpVariable> spelled;
  for (const Named& each : std::span(variables).first(std::min(variables.size(), kMaxPerFrame)))
    spelled.push_back({each.name, repr(heap, each.value)});
  if (variables.size() > kMaxPerFrame)
    spelled.push_back({"…", std::to_string(variables.size() - kMaxPerFrame) + " more"});
  return spelled;
}

}  // namespace

void add_locals(Heap& heap, const Stacks& stacks, std::span<const FramePlace> places,
                std::span<DumpFrame> frames) {
  heap.forget();
  auto place = places.rbegin();
  size_t count = 0;
  for (auto frame = frames.rbegin();
       frame != frames.rend() && place != places.rend() && count < kMaxPerStack; ++frame) {
    if (frame->id != place->id) continue;
    const FrameValues values(heap, place->frame);
    const Scope& scope = values.scope();
    if (scope.code != (place++)->code) continue;
    const bool is_module = stacks[stacks[stacks[frame->id].function].name] == "<module>";
    frame->locals = spell(heap, is_module ? data_in_module(heap, scope.globals) : scope.variables);
    count += 1 + frame->locals->size();
  }
}

}  // namespace truestack
