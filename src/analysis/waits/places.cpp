#include "analysis/waits/places.h"

#include <algorithm>

namespace truestack {
namespace {

bool is_task_marker(const Stacks& stacks, StackId stack) {
  return stacks.is_marker(stacks[stack].frame, kTaskMarker);
}

}  // namespace

bool PlaceFinder::starts_afresh(FunctionId id) const {
  if (index_of(id) >= starts_afresh_.size()) starts_afresh_.resize(stacks_.function_count());
  std::optional<bool>& known = starts_afresh_[index_of(id)];
  if (!known) {
    const Function& function = stacks_[id];
    const std::string& name = stacks_[function.name];
    known = name == kTaskMarker || calls_callbacks(stacks_, function) ||
            (name.ends_with("_bootstrap") && stacks_[function.file].ends_with("/process.py"));
  }
  return *known;
}

StackId PlaceFinder::stack_to(StackId stack) const {
  using Rank = OwnCode::Rank;
  StackId best = stack;
  Rank best_rank = Rank::System;
  for (StackId at = stack; at != StackId::None && best_rank != Rank::Own; at = stacks_[at].caller) {
    const FunctionId function = stacks_.innermost_function(at);
    if (own_.rank(function) > best_rank && !is_task_marker(stacks_, at)) {
      best = at;
      best_rank = own_.rank(function);
    }
    if (starts_afresh(function)) break;
  }
  return best;
}

bool is_idle_loop(const Stacks& stacks, StackId stack, WaitReason wait) {
  if (wait != WaitReason::Poll && wait != WaitReason::Sleep) return false;
  for (StackId at = stack; at != StackId::None; at = stacks[at].caller) {
    const Function& function = stacks[stacks.innermost_function(at)];
    const std::string& file = stacks[function.file];
    if (function.kind != FrameKind::Python || file.ends_with("selectors.py")) continue;
    return loop_part(file, stacks[function.name])
        .is_idle_in(wait == WaitReason::Poll, wait == WaitReason::Sleep);
  }
  return false;
}

std::string_view excuse_for(const Stacks& stacks, StackId stack, WaitReason wait) {
  if (wait == WaitReason::Cpu) return "any code: it was ready, but had no CPU";
  return is_idle_loop(stacks, stack, wait) ? "an event loop with nothing ready to run" : "";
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
  return loop_part(stacks[function.file], stacks[function.name]).calls_callbacks();
}

LoopLibrary library_of_loops(const Stacks& stacks) {
  LoopLibrary library = LoopLibrary::Asyncio;
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    const Function& function = stacks[FunctionId{i}];
    const std::string& file = stacks[function.file];
    const LoopPart part = loop_part(file, stacks[function.name]);
    if (part.library != LoopLibrary::Asyncio) return part.library;
    // A hub that is never idle may have no samples.
    if (file.find("/gevent/") != std::string::npos) library = LoopLibrary::Gevent;
    if (file.find("/eventlet/") != std::string::npos) library = LoopLibrary::Eventlet;
  }
  return library;
}

FunctionId awaited_function(const Stacks& stacks, StackId stack) {
  const auto file_at = [&](StackId at) { return stacks[stacks.innermost_function(at)].file; };
  const auto has_caller = [&](StackId at) {
    return stacks[at].caller != StackId::None && !is_task_marker(stacks, stacks[at].caller);
  };
  StackId at = stack;
  while (has_caller(at) && is_loop_core(stacks[file_at(at)])) at = stacks[at].caller;
  if (at == stack) return stacks.innermost_function(at);
  if (!origin_of(stacks, stacks[stacks.innermost_function(at)]).is_library()) {
    while (stacks[stack].caller != at) stack = stacks[stack].caller;
    return stacks.innermost_function(stack);
  }
  // Trio's sleep ends in sleep_forever.
  while (has_caller(at) && file_at(stacks[at].caller) == file_at(at)) at = stacks[at].caller;
  return stacks.innermost_function(at);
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
