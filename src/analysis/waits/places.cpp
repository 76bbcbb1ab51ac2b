#include "analysis/waits/places.h"

#include <algorithm>

#include "analysis/code/origin.h"
#include "analysis/code/plumbing.h"
#include "base/text_fields.h"

namespace truestack {
namespace {

bool is_task_marker(const Stacks& stacks, StackId stack) {
  return stacks.is_marker(stacks[stack].frame, kTaskMarker);
}

// Its line only says that some package's program was started: an installer's console script,
// Django's manage.py, or the `python -c` that starts a worker.
bool is_launcher(const Stacks& stacks, const Function& function) {
  const std::string_view file = stacks[function.file];
  const std::string_view name = base_name(file);
  if (name == "manage.py") return true;
  const bool is_script = name.find('.') == std::string_view::npos &&
                         file.substr(0, file.size() - name.size()).ends_with("/bin/");
  return stacks[function.name] == "<module>" && (is_script || file == "<string>");
}

bool is_in_idle_loop(const Stacks& stacks, StackId stack) {
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    const std::string& file = stacks[function.file];
    if (function.kind != FrameKind::Python || file.ends_with("selectors.py")) continue;
    return file.ends_with("asyncio/base_events.py") || file.ends_with("asyncio/runners.py");
  }
  return false;
}

}  // namespace

PlaceFinder::Traits PlaceFinder::traits_of(FunctionId id) {
  const auto known = traits_.find(id);
  return known != traits_.end() ? known->second : traits_[id] = find_traits(stacks_[id]);
}

PlaceFinder::Traits PlaceFinder::find_traits(const Function& function) const {
  Rank rank = Rank::Library;
  const Origin::Kind kind = origin_of(stacks_, function).kind;
  if (kind == Origin::Kind::Own) rank = is_launcher(stacks_, function) ? Rank::Package : Rank::Own;
  if (kind == Origin::Kind::Installed) rank = Rank::Package;
  // Native waits all end in these.
  if (function.kind == FrameKind::Kernel || is_c_library(base_name(stacks_[function.file])))
    rank = Rank::System;
  return {rank, function.kind == FrameKind::Marker && stacks_[function.name] == kTaskMarker,
          calls_callbacks(stacks_, function)};
}

FrameId PlaceFinder::frame_of(StackId stack) {
  FrameId best = stacks_[stack].frame;
  Rank best_rank = Rank::System;
  for (StackId at = stack; at != StackId::None && best_rank != Rank::Own; at = stacks_[at].caller) {
    const Traits traits = traits_of(stacks_.innermost_function(at));
    if (traits.is_task_marker) break;
    if (traits.rank > best_rank) {
      best = stacks_[at].frame;
      best_rank = traits.rank;
    }
    // The line that started an event loop says nothing about its callbacks.
    if (traits.calls_callbacks) break;
  }
  return best;
}

std::string_view excuse_for(const Stacks& stacks, StackId stack, WaitReason wait) {
  if (wait == WaitReason::Cpu) return "any code: it was ready, but had no CPU";
  const bool is_idle = wait == WaitReason::Poll && is_in_idle_loop(stacks, stack);
  return is_idle ? "an event loop with nothing ready to run" : "";
}

std::string_view cause_of_wait(const Stacks& stacks, const Findings& findings, const Frame& place,
                               WaitReason wait) {
  const auto is_same = [&](const Findings::Place& found) {
    const Frame& frame = stacks[found.frame];
    return found.wait == wait && frame.function == place.function && frame.line == place.line;
  };
  const auto& threads = findings.native_threads;
  return threads && std::ranges::any_of(threads->waits, is_same) ? "native" : name_of(wait);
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
  if (is_new) known->second = finder_.frame_of(stack);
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
