#include "model/stacks.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace truestack {

std::string_view name_of(FrameKind kind) {
  constexpr std::array<std::string_view, 5> kNames{"python", "native", "kernel", "jit", "marker"};
  return kNames.at(static_cast<size_t>(kind));
}

StringId Stacks::intern(std::string_view text) { return strings_.intern(valid_utf8(text)); }

FrameId Stacks::marker(std::string_view name) {
  return intern(
      Frame{.function = intern(Function{.kind = FrameKind::Marker, .name = intern(name)})});
}

bool Stacks::is_marker(FrameId id, std::string_view name) const {
  const Function& function = functions_[frames_[id].function];
  return function.kind == FrameKind::Marker && strings_[function.name] == name;
}

void Stacks::unfold(StackId id, std::vector<FrameId>& frames) const {
  frames.clear();
  for (; id != StackId::None; id = stacks_[id].caller) frames.push_back(stacks_[id].frame);
  std::ranges::reverse(frames);
}

}  // namespace truestack
