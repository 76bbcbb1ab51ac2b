#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <unordered_map>

#include "model/profile.h"
#include "os/self/chores.h"
#include "record/ids/held.h"
#include "target/native_stacks.h"

namespace truestack {

// A stack whose native and kernel frames still lack names.
struct MergedStack {
  Held<StackId> stack;             // its Python frames; from its first sample on, all
  std::vector<MergeStep> steps;    // until then
  bool ends_in_interrupt = false;  // of the sampler's own, which is not to be shown
};

// Holds samples back, in their order, until a thread of its own has named their frames: the
// sampler must never wait for symbols and DWARF.
class NativeNamer {
 public:
  // Receives a sample's stack.
  using Writer = std::function<void(StackId)>;

  NativeNamer(Profile& profile, Holdings<StackId>& held, bool uses_debuginfod);
  NativeNamer(const NativeNamer&) = delete;
  NativeNamer& operator=(const NativeNamer&) = delete;
  ~NativeNamer() { worker_.abandon(); }

  CodeLibrary& library() { return shared_->library; }

  void add(std::shared_ptr<MergedStack> stack, Writer write);

  // Writes some of the samples that are ready. Call it often.
  void advance(int64_t now);

  // Writes all samples. If `should_give_up`, or naming is stuck, what has no name becomes a gap.
  void finish(const std::function<bool()>& should_give_up);

  bool holds_samples() const { return !waiting_.empty(); }

  // Only while it holds no samples.
  void forget_names() { names_.clear(); }

 private:
  using CodeAddress = std::pair<CodeSource*, uint64_t>;

  // With the worker, which is left behind if it is stuck at the end.
  struct Shared {
    explicit Shared(bool uses_debuginfod) : library(uses_debuginfod) {}

    CodeLibrary library;
    std::mutex mutex;
    std::vector<std::pair<CodeAddress, std::vector<NativeName>>> answers;
  };

  struct Names {
    std::vector<FrameId> frames;
    bool is_asked_for = false;
    int64_t expires_ns = 0;
  };

  struct Waiting {
    std::shared_ptr<MergedStack> stack;
    Writer write;
  };

  struct Hash {
    size_t operator()(const CodeAddress& code) const {
      return hash_values(reinterpret_cast<uintptr_t>(code.first), code.second);
    }
  };

  void ask_for(const NativeFrame& frame);
  bool exchange_jobs(int64_t now);
  bool name(MergedStack& merged, bool without_names);
  bool write_oldest(bool without_names);

  Profile& profile_;
  Holdings<StackId>& held_;
  bool uses_debuginfod_;
  std::shared_ptr<Shared> shared_;
  Chores worker_{SIZE_MAX};
  std::unordered_map<CodeAddress, Names, Hash> names_;
  std::vector<NativeFrame> unsent_;
  std::deque<Waiting> waiting_;
  std::vector<FrameId> python_;
  std::vector<FrameId> frames_;
  size_t added_ = 0;  // since the last advance
  int64_t next_exchange_ns_ = 0;
  bool has_dropped_names_ = false;
};

}  // namespace truestack
