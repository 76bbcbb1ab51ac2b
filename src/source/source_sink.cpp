#include "source/source_sink.h"

namespace truestack {

SourceSink::SourceSink(SourceKeeper& keeper, Profile& profile, Sink& next)
    : ForwardingSink({&next}),
      keeper_(keeper),
      profile_(profile),
      excerpts_(profile.stacks, profile.source) {
  profile.info.has_source = keeper.has_last_word();
}

void SourceSink::add_sample(const Sample& sample) {
  ask_for(sample.thread, sample.stack);
  ForwardingSink::add_sample(sample);
}

void SourceSink::add_heap(const HeapChange& change) {
  if (!change.takes_back()) ask_for(change.thread, change.stack);
  ForwardingSink::add_heap(change);
}

// Each process is asked for its own files: in another, the same name may be another text.
void SourceSink::ask_for(ThreadId thread, StackId stack) {
  constexpr size_t kMostRemembered = 200'000;
  const Stacks& stacks = profile_.stacks;
  const ProcessId process = profile_.threads[thread].process;
  const auto pid = static_cast<pid_t>(profile_.processes[process].pid);
  if (std::exchange(reloads_, keeper_.reloads()) != keeper_.reloads()) {
    walked_for_.clear();
    seen_.clear();
  }
  if (index_of(stack) >= walked_for_.size()) walked_for_.resize(stacks.stack_count());
  if (seen_.size() > kMostRemembered) seen_.clear();
  for (StackId id = stack;
       id != StackId::None && std::exchange(walked_for_[index_of(id)], process) != process;
       id = stacks[id].caller) {
    const FrameId frame = stacks[id].frame;
    if (stacks[frame].line < 1 ||
        !seen_.insert(uint64_t{index_of(process)} << 32U | index_of(frame)).second)
      continue;
    const bool is_compiled = stacks[frame].source_file != StringId::None;
    const StringId library = is_compiled ? stacks[stacks[frame].function].file : StringId::None;
    if (auto file = keeper_.read(pid, stacks[stacks.file_of(stacks[frame])], stacks[library]))
      wanted_.push_back({frame, std::move(file)});
    profile_.info.has_source = keeper_.has_last_word();
  }
}

void SourceSink::add_ready_lines() {
  const Stacks& stacks = profile_.stacks;
  std::erase_if(wanted_, [&](const Wanted& wanted) {
    if (!wanted.file->is_done) return false;
    const FoundSource* found = choose_source(wanted.file->found, stacks, stacks[wanted.frame]);
    if (found != nullptr && !found->may_differ) excerpts_.add(found->text, stacks[wanted.frame]);
    return true;
  });
}

void SourceSink::catch_up() {
  keeper_.wait();
  add_ready_lines();
}

void SourceSink::flush() {
  add_ready_lines();
  ForwardingSink::flush();
}

void SourceSink::finish() {
  catch_up();
  ForwardingSink::finish();
}

}  // namespace truestack
