#include "analysis/selection/sieve.h"

#include <algorithm>

#include "analysis/code/pattern.h"
#include "base/error.h"

namespace truestack {
namespace {

// By ThreadId: whether it fits any of `wanted`, each of which must fit one. All do if there is
// none.
template <typename Fits>
std::vector<bool> find_threads(const Profile& profile, const std::string& noun,
                               const std::vector<std::string>& wanted, Fits fits) {
  std::vector<bool> is_found(profile.threads.size(), wanted.empty());
  if (!wanted.empty() && (profile.threads.size() == 1 || profile.call_graph))
    throw Error("this profile doesn't tell one {} from another. {}.", noun, leave_out(noun));
  for (const std::string& pattern : wanted) {
    bool found = false;
    for (uint32_t i = 1; i < is_found.size(); ++i) {
      if (fits(pattern, profile.threads[ThreadId{i}])) is_found[i] = found = true;
    }
    if (!found)
      throw Error("this profile has no {} '{}'. {} lists them.", noun, pattern, listing_of(noun));
  }
  return is_found;
}

}  // namespace

Sieve::Sieve(Stacks& stacks, const StackFilter& filter) : stacks_(stacks) {
  if (!filter.is_empty()) choose_stacks(filter, OwnCode(stacks));
}

Sieve::Sieve(Profile& profile, const Filter& filter) : stacks_(profile.stacks) {
  if (filter.stacks.folds_imports && !filter.stacks.show_plumbing) {
    ImportFolder folder(stacks_);
    with_imports_folded_.resize(stacks_.stack_count());
    for (uint32_t i = 1; i < with_imports_folded_.size(); ++i)
      with_imports_folded_[i] = folder.fold(StackId{i});
  }
  if (!filter.stacks.is_empty()) choose_stacks(filter.stacks, OwnCode(profile));
  if (!filter.threads.empty() || !filter.processes.empty()) choose_threads(profile, filter);
  if (!filter.stacks.show_plumbing && has_plumbing(profile)) plumbing_.emplace(stacks_);
}

void Sieve::choose_threads(const Profile& profile, const Filter& filter) {
  const auto is_thread = [&](const std::string& pattern, const Thread& thread) {
    return (thread.tid != 0 && pattern == std::to_string(thread.tid)) ||
           (thread.is_main && pattern == "main") || matches(pattern, profile.stacks[thread.name]);
  };
  const auto is_process = [&](const std::string& pid, const Thread& thread) {
    return pid == std::to_string(profile.processes[thread.process].pid);
  };
  threads_ = find_threads(profile, "thread", filter.threads, is_thread);
  if (filter.processes.empty()) return;
  const std::vector<bool> is_in_process =
      find_threads(profile, "process", filter.processes, is_process);
  processes_.resize(profile.processes.size());
  for (uint32_t i = 0; i < threads_.size(); ++i) {
    threads_[i] = threads_[i] && is_in_process[i];
    if (threads_[i]) processes_[index_of(profile.threads[ThreadId{i}].process)] = true;
  }
}

void Sieve::choose_stacks(const StackFilter& filter, const OwnCode& own) {
  std::vector<bool> is_focus(stacks_.function_count());
  std::vector<bool> is_hidden(stacks_.function_count());
  for (uint32_t i = 1; i < stacks_.function_count(); ++i) {
    const Function& function = stacks_[FunctionId{i}];
    const auto fits = [&](const std::string& pattern) {
      return matches(pattern, stacks_, function);
    };
    is_focus[i] = std::ranges::any_of(filter.focus, fits);
    is_hidden[i] = std::ranges::any_of(filter.hide, fits) ||
                   (filter.fold_libraries && own.origin(function).is_library());
  }

  is_in_focus_.assign(stacks_.stack_count(), filter.focus.empty());
  shortened_.resize(stacks_.stack_count());
  for (uint32_t i = 1; i < shortened_.size(); ++i) {
    const auto [caller, frame] = stacks_[StackId{i}];
    const uint32_t function = index_of(stacks_[frame].function);
    const StackId outer = shortened_[index_of(caller)];
    is_in_focus_[i] = is_in_focus_[index_of(caller)] || is_focus[function];
    shortened_[i] = is_hidden[function] ? outer : stacks_.push(outer, frame);
  }
}

std::optional<StackId> Sieve::sift(StackId stack) {
  if (!is_in_focus_.empty() && !is_in_focus_[index_of(stack)]) return std::nullopt;
  if (!with_imports_folded_.empty()) stack = with_imports_folded_[index_of(stack)];
  if (!shortened_.empty()) {
    StackId& left = shortened_[index_of(stack)];
    if (left == StackId::None && stack != StackId::None)
      left = stacks_.push({}, stacks_.marker(kHiddenMarker));
    stack = left;
  }
  return plumbing_ ? plumbing_->fold(stack) : stack;
}

bool Sieve::sift(Sample& sample) {
  const std::optional<StackId> stack = keeps(sample.thread) ? sift(sample.stack) : std::nullopt;
  if (stack) sample.stack = *stack;
  return stack.has_value();
}

void Sieve::sift(std::vector<Tally::Row>& rows) {
  size_t kept = 0;
  for (Tally::Row& row : rows) {
    if (sift(row)) rows[kept++] = row;
  }
  rows.resize(kept);
}

void SiftedSink::add_sample(const Sample& sample) {
  std::optional<Sample> part = cut_to_range(sample, range_, info_);
  if (part && sieve_.sift(*part)) ForwardingSink::add_sample(*part);
}

void SiftedSink::add_memory(const MemoryReading& reading) {
  if (range_.contains(reading.time_ns) && sieve_.keeps(reading.process))
    ForwardingSink::add_memory(reading);
}

void SiftedSink::add_loss(const Loss& loss) {
  if (range_.contains(loss.time_ns) && sieve_.keeps(loss.thread)) ForwardingSink::add_loss(loss);
}

// What happened before the range only says what is alive at its start.
void SiftedSink::add_heap(const HeapChange& change) {
  HeapChange kept = change;
  if (range_.from_ns && change.time_ns < *range_.from_ns) {
    if (!change.adds_alive() && !change.takes_back()) return;
    kept.time_ns = *range_.from_ns;
    kept.event = change.adds_alive() ? HeapEvent::Found : HeapEvent::Freed;
  }
  if (!range_.contains(kept.time_ns) || !sieve_.keeps(change.thread)) return;
  const std::optional<StackId> stack = sieve_.sift(change.stack);
  if (!stack) return;
  kept.stack = *stack;
  ForwardingSink::add_heap(kept);
}

bool matches_any(std::string_view pattern, const Stacks& stacks) {
  for (uint32_t i = 1; i < stacks.function_count(); ++i) {
    if (matches(pattern, stacks, stacks[FunctionId{i}])) return true;
  }
  return false;
}

}  // namespace truestack
