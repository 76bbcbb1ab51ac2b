#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/code/imports.h"
#include "analysis/code/own_code.h"
#include "analysis/code/plumbing.h"
#include "analysis/selection/tally.h"
#include "model/profile.h"

namespace truestack {

// Stands for a stack of which no frame is left.
constexpr std::string_view kHiddenMarker = "[hidden]";

// Chooses samples by their stacks, and takes frames out of them. See pattern.h for the patterns.
struct StackFilter {
  std::vector<std::string> focus;  // keeps the samples that have any of these in their stack
  std::vector<std::string> hide;   // their callers take over their self time
  bool fold_libraries = false;     // hides all but the user's own code
  bool show_plumbing = false;      // of the interpreter, which is otherwise folded
  bool folds_imports = false;      // for a reader: see ImportFolder

  bool is_empty() const { return focus.empty() && hide.empty() && !fold_libraries; }
};

// Which samples and frames to look at.
struct Filter {
  std::vector<std::string> threads;    // ids, patterns for names, or "main"
  std::vector<std::string> processes;  // ids
  StackFilter stacks;
};

// What a filter makes of the threads and stacks that a profile has now. It adds the shortened
// stacks.
class Sieve {
 public:
  // Throws Error if the filter names a thread or process in vain.
  Sieve(Profile& profile, const Filter& filter);
  // Leaves the plumbing as it is.
  Sieve(Stacks& stacks, const StackFilter& filter);

  void keep_plumbing() { plumbing_.reset(); }

  bool keeps(ThreadId thread) const { return threads_.empty() || threads_[index_of(thread)]; }
  bool keeps(ProcessId process) const {
    return processes_.empty() || processes_[index_of(process)];
  }

  // Nothing if its samples are dropped.
  std::optional<StackId> sift(StackId stack);

  // Gives a sample the stack that is left of its own. False if the sample is dropped.
  bool sift(Sample& sample);
  void sift(std::vector<Tally::Row>& rows);

 private:
  void choose_threads(const Profile& profile, const Filter& filter);
  void choose_stacks(const StackFilter& filter, const OwnCode& own);

  Stacks& stacks_;
  // By id. Each is empty if the filter leaves all as they are.
  std::vector<bool> threads_;
  std::vector<bool> processes_;
  std::vector<bool> is_in_focus_;
  std::vector<StackId> shortened_;
  std::vector<StackId> with_imports_folded_;
  std::optional<PlumbingFolder> plumbing_;
};

// Passes on what a sieve keeps of a time range.
class SiftedSink final : public ForwardingSink {
 public:
  SiftedSink(const Info& info, Sieve& sieve, TimeRange range, Sink& next)
      : ForwardingSink({&next}), info_(info), sieve_(sieve), range_(range) {}

  void add_sample(const Sample& sample) override;
  void add_memory(const MemoryReading& reading) override;
  void add_loss(const Loss& loss) override;
  void add_heap(const HeapChange& change) override;

 private:
  const Info& info_;
  Sieve& sieve_;
  TimeRange range_;
};

// Whether any function of the profile matches.
bool matches_any(std::string_view pattern, const Stacks& stacks);

}  // namespace truestack
