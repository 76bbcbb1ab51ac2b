#pragma once

#include <unordered_set>

#include "model/sink.h"
#include "source/keeper.h"

namespace truestack {

// Adds to a profile the source of the samples and allocations that pass through it.
class SourceSink final : public ForwardingSink {
 public:
  SourceSink(SourceKeeper& keeper, Profile& profile, Sink& next);

  void add_sample(const Sample& sample) override;
  void add_heap(const HeapChange& change) override;
  void flush() override;
  void finish() override;

  // Waits for the files that are being read, and adds their lines.
  void catch_up();

 private:
  struct Wanted {
    FrameId frame;
    std::shared_ptr<const SourceKeeper::Reading> file;
  };

  void ask_for(ThreadId thread, StackId stack);
  void add_ready_lines();

  SourceKeeper& keeper_;
  Profile& profile_;
  Excerpts excerpts_;
  std::vector<ProcessId> walked_for_;  // by StackId
  std::unordered_set<uint64_t> seen_;  // a process and a frame
  uint64_t reloads_ = 0;
  std::vector<Wanted> wanted_;
};

}  // namespace truestack
