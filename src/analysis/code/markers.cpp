#include "analysis/code/markers.h"

#include "model/books.h"

namespace truestack {

std::string_view meaning_of_marker(const Stacks& stacks, const Function& function) {
  if (function.kind != FrameKind::Marker) return "";
  const std::string& name = stacks[function.name];
  if (name == kNoPythonFrameMarker) return "start-up, exit, or another program";
  if (name == kNativeThreadsMarker) return "threads that run no Python";
  if (name == kProgramFilesMarker) return "code, and other mapped files";
  if (name == kNotReturnedMarker) return "kept by allocators, and their overhead";
  if (name == kEarlierMemoryMarker) return "allocated earlier";
  if (name == kInheritedMarker) return "a fork's copy of its parent's memory";
  return name == kMissedMarker ? "CPU time that no sample saw" : "";
}

}  // namespace truestack
