#include "capi/held_profile.h"

#include <set>
#include <unordered_map>

#include "analysis/code/plumbing.h"
#include "formats/transform/estimate.h"
#include "formats/transform/mode_selection.h"

namespace truestack::capi {
namespace {

class WithoutPlumbing final : public ForwardingSink {
 public:
  WithoutPlumbing(Stacks& stacks, Sink& next) : ForwardingSink({&next}), folder_(stacks) {}

  void add_sample(const Sample& sample) override {
    Sample folded = sample;
    folded.stack = folder_.fold(sample.stack);
    ForwardingSink::add_sample(folded);
  }

 private:
  PlumbingFolder folder_;
};

// Passes on the samples of a Selection, which itself has only their sums.
class Selected final : public ForwardingSink {
 public:
  Selected(Profile& profile, const Tally& tally, const Filter& filter, Sink& next)
      : ForwardingSink({&next}), range_(tally.range()) {
    const Selection chosen(profile, tally,
                           {filter.threads, filter.processes, {.show_plumbing = true}}, {});
    check_patterns({.focus = filter.stacks.focus}, {&chosen});
    for (const Tally::Row& row : chosen.rows) {
      threads_.insert(row.thread);
      if (!filter.processes.empty()) processes_.insert(profile.threads[row.thread].process);
    }
    keeps_all_processes_ = filter.processes.empty();

    // The filter leaves `count` alone, so that tells which stack each row was.
    std::vector<Tally::Row> rows = chosen.rows;
    for (Tally::Row& row : rows) row.count = index_of(row.stack);
    filter.stacks.apply(profile.stacks, rows);
    for (const Tally::Row& row : rows) stacks_[static_cast<StackId>(row.count)] = row.stack;
  }

  void add_sample(const Sample& sample) override {
    const auto stack = stacks_.find(sample.stack);
    std::optional<Sample> part = cut_to_range(sample, range_);
    if (!part || stack == stacks_.end() || !threads_.contains(sample.thread)) return;
    part->stack = stack->second;
    ForwardingSink::add_sample(*part);
  }

  void add_memory(const MemoryReading& reading) override {
    if (range_.contains(reading.time_ns) &&
        (keeps_all_processes_ || processes_.contains(reading.process)))
      ForwardingSink::add_memory(reading);
  }

  void add_loss(const Loss& loss) override {
    if (range_.contains(loss.time_ns) && threads_.contains(loss.thread))
      ForwardingSink::add_loss(loss);
  }

 private:
  TimeRange range_;
  std::set<ThreadId> threads_;
  std::set<ProcessId> processes_;
  bool keeps_all_processes_ = true;
  std::unordered_map<StackId, StackId> stacks_;
};

}  // namespace

Profile HeldProfile::copy() const {
  Profile copy = profile;
  copy.warnings.clear();
  return copy;
}

void HeldProfile::replay(std::optional<Mode> mode, Profile& copy, Sink& sink) const {
  if (!mode) {
    samples.replay(sink, "");
    return;
  }
  ModeSelection selection(*mode, copy, sink);
  samples.replay(selection, "");
  selection.conclude("this profile");
}

void HeldProfile::replay_as_shown(Profile& copy, Sink& sink) const {
  WithoutPlumbing folded(copy.stacks, sink);
  replay(Mode::Wall, copy, !shows_plumbing && has_plumbing(copy) ? folded : sink);
}

std::unique_ptr<HeldProfile> filtered(const HeldProfile& source, const FilterOptions& options,
                                      bool needs_stacks) {
  auto result = std::make_unique<HeldProfile>();
  Profile& profile = result->profile = source.copy();
  const Filter& filter = options.filter;
  Tally tally(options.range());
  SampleLog in_mode;
  ForwardingSink both({&tally, &in_mode});
  result->shows_plumbing = source.shows_plumbing || filter.stacks.show_plumbing;
  source.replay(options.mode.empty() ? std::nullopt : std::optional(parse_mode(options.mode)),
                profile, both);
  const bool is_estimate = profile.call_graph && (needs_stacks || !filter.stacks.is_empty());
  if (is_estimate) estimate_samples(profile, both);
  Selected selected(profile, tally, filter, result->samples);
  in_mode.replay(selected, "");
  if (is_estimate) profile.call_graph.reset();
  return result;
}

}  // namespace truestack::capi
