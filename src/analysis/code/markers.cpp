#include "analysis/code/markers.h"

namespace truestack {

std::string_view meaning_of_marker(const Stacks& stacks, const Function& function) {
  if (function.kind != FrameKind::Marker) return "";
  const std::string& name = stacks[function.name];
  if (name == kNoPythonFrameMarker) return "start-up, exit, or another program";
  if (name == kNativeThreadsMarker) return "threads that run no Python";
  return name == kMissedMarker ? "CPU time that no sample saw" : "";
}

}  // namespace truestack
