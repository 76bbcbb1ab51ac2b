#include "analysis/places.h"

#include <algorithm>

#include "analysis/origin.h"

namespace truestack {
namespace {

bool is_task_marker(const Stacks& stacks, StackId stack) {
  const Function& function = stacks[stacks.innermost_function(stack)];
  return function.kind == FrameKind::Marker && stacks[function.name] == kTaskMarker;
}

}  // namespace

FrameId telling_frame(const Stacks& stacks, StackId stack) {
  FrameId installed{};
  for (StackId at = stack; at != StackId::None && !is_task_marker(stacks, at);
       at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    const Origin::Kind kind = origin_of(stacks, function).kind;
    if (kind == Origin::Kind::Own) return stacks[at].frame;
    if (kind == Origin::Kind::Installed && installed == FrameId::None) installed = stacks[at].frame;
    // The line that started an event loop says nothing about its callbacks.
    if (calls_callbacks(stacks, function)) break;
  }
  return installed == FrameId::None ? stacks[stack].frame : installed;
}

bool calls_callbacks(const Stacks& stacks, const Function& function) {
  const std::string& name = stacks[function.name];
  const std::string& file = stacks[function.file];
  return (file.ends_with("asyncio/events.py") && name.ends_with("_run")) ||
         (file.ends_with("asyncio/runners.py") && name == "Runner.run");
}

FunctionId coroutine_of(const Stacks& stacks, StackId stack) {
  while (stacks[stack].caller != StackId::None && !is_task_marker(stacks, stacks[stack].caller))
    stack = stacks[stack].caller;
  return stacks.innermost_function(stack);
}

Findings::Place* PlaceTotals::add(StackId stack, double weight, WaitReason wait, ThreadId thread,
                                  FunctionId detail) {
  if (stack == StackId::None || !(weight > 0)) return nullptr;
  const auto [known, is_new] = frames_.try_emplace(stack);
  if (is_new) known->second = telling_frame(stacks_, stack);
  const Frame& frame = stacks_[known->second];
  Entry& entry = entries_[{frame.function, frame.line, wait, thread, detail}];
  Findings::Place& place = entry.place;
  if (weight > entry.largest)
    entry = {{known->second, stack, wait, thread, place.weight, place.ready}, weight};
  place.weight += weight;
  return &place;
}

std::vector<Findings::Place> PlaceTotals::sorted() const {
  std::vector<Findings::Place> places;
  places.reserve(entries_.size());
  for (const auto& [key, entry] : entries_) places.push_back(entry.place);
  std::ranges::stable_sort(places, std::greater{}, &Findings::Place::weight);
  return places;
}

}  // namespace truestack
