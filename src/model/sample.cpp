#include "model/sample.h"

#include <array>

namespace truestack {

std::string_view name_of(WaitReason reason) {
  constexpr std::array<std::string_view, 11> kNames{
      "", "other", "cpu", "gil", "lock", "sleep", "poll", "io", "disk", "child", "stopped"};
  return kNames.at(static_cast<size_t>(reason));
}

}  // namespace truestack
